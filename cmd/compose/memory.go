package main

import (
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

type memoryFlags struct {
	store  storeFlag
	key    string
	forget string
	clear  bool
	asJSON bool
}

func memoryCommand() *cobra.Command {
	var f memoryFlags
	cmd := &cobra.Command{
		Use:   "memory --key KEY",
		Short: "List or remove the memories that a memory layer keeps under a key",
		Long: `List or remove the memories that a memory layer keeps under a key.

The sessions that saved a note, or were shown it, have its text in their own
logs until "compose prune" or "compose delete" removes them.`,
		Example: `  compose memory --key ann
  compose memory --key ann --clear`,
		Args: cobra.NoArgs,
	}
	cmd.Flags().StringVar(&f.key, "key", "", "the `KEY` of the memories, with its references filled in")
	cmd.Flags().BoolVar(&f.clear, "clear", false, "remove all the key's memories")
	cmd.Flags().StringVar(&f.forget, "forget", "", "remove the memory with this `ID`")
	cmd.Flags().BoolVar(&f.asJSON, "json", false, `print {"memories": [...]}, or {"removed": N}`)
	_ = cmd.MarkFlagRequired("key") // the flag exists
	cmd.MarkFlagsMutuallyExclusive("clear", "forget")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flag("key").Changed && strings.TrimSpace(f.key) == "" {
			return errors.New("--key is empty")
		}
		return nil
	}
	return f.store.withHost(cmd, func(host *session.Host, _ []string) error {
		memories := host.MemoryStore()
		switch {
		case memories == nil:
			return badRequest("this needs a store, and --store is none")
		case f.clear:
			return f.clearAll(cmd, memories)
		case cmd.Flag("forget").Changed:
			return f.forgetOne(cmd, memories)
		}
		return f.list(cmd, memories)
	})
}

func (f *memoryFlags) list(cmd *cobra.Command, store runner.MemoryStore) error {
	memories, err := store.Memories(cmd.Context(), f.key)
	switch {
	case err != nil:
		return runner.Errorf(runner.CodeStoreError, "%w", err)
	case f.asJSON:
		return printExactJSON(cmd.OutOrStdout(), map[string]any{"memories": append([]runner.Memory{}, memories...)})
	case len(memories) == 0:
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "There are no memories under %q %s.", f.key, f.store.tenantWords())
		return nil
	}
	rows := [][]string{{"ID", "AGE", "SESSION", "RUN", "TEXT"}}
	for _, m := range memories {
		rows = append(rows, []string{
			text.Exact(m.ID),
			terminal.Span(time.Since(m.Saved)),
			text.Exact(m.Session),
			text.Exact(m.RunID),
			text.ExactProse(m.Text),
		})
	}
	return terminal.Table(cmd.OutOrStdout(), rows)
}

func (f *memoryFlags) clearAll(cmd *cobra.Command, store runner.MemoryStore) error {
	count, err := store.ClearMemories(cmd.Context(), f.key)
	if err != nil {
		return runner.Errorf(runner.CodeStoreError, "%w", err)
	}
	return f.reportRemoved(cmd, count)
}

func (f *memoryFlags) forgetOne(cmd *cobra.Command, store runner.MemoryStore) error {
	found, err := store.ForgetMemory(cmd.Context(), f.key, f.forget)
	if err != nil {
		return runner.Errorf(runner.CodeStoreError, "%w", err)
	}
	if !found {
		return badRequest("--forget: there is no memory %q under %q", f.forget, f.key)
	}
	return f.reportRemoved(cmd, 1)
}

func (f *memoryFlags) reportRemoved(cmd *cobra.Command, count int) error {
	if f.asJSON {
		return printExactJSON(cmd.OutOrStdout(), map[string]int{"removed": count})
	}
	terminal.Line(cmd.OutOrStdout(), terminal.Plain, "Memories removed: %d", count)
	if count > 0 {
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, `Sessions that saw a note have its text until "compose prune" removes them.`)
	}
	return nil
}
