package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
)

// hostFlags are the flags of every command that runs a spec on a store.
type hostFlags struct {
	model modelFlag
	store storeFlag
}

func (f *hostFlags) register(cmd *cobra.Command) {
	f.model.register(cmd)
	f.store.register(cmd)
}

// command returns the words of a command that goes on with the same store and model.
func (f *hostFlags) command(args ...string) []string {
	return slices.Concat([]string{"compose"}, args, f.store.words(), f.model.words())
}

// registerSession adds the flags of a command that carries one session on.
func registerSession(cmd *cobra.Command, name *string, allowDrift *bool) {
	cmd.Flags().StringVar(name, "session", "", "the `NAME` of the session to start or go on with (default: a new one)")
	cmd.Flags().BoolVar(allowDrift, "allow-drift", false, "go on even if a change of the spec loses state or alters a waiting call's tool")
	cmd.PreRunE = refuseEmptyNames
}

// refuseEmptyNames keeps an unset shell variable from starting a new session, going on
// in a fork's source or dropping a key.
func refuseEmptyNames(cmd *cobra.Command, _ []string) error {
	for _, name := range []string{"session", "snapshot", "fork", "key"} {
		if flag := cmd.Flag(name); flag != nil && flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}
