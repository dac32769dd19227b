package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
)

// storeFlag has the flags that say where sessions are kept, and whose they are.
type storeFlag struct {
	where  string
	tenant tenantFlag
}

// register adds --store and --tenant.
func (f *storeFlag) register(cmd *cobra.Command) {
	f.registerStore(cmd)
	cmd.Flags().Var(&f.tenant, "tenant", "act on the sessions and memories of the tenant `NAME`, and on no others")
}

// registerStore adds only --store, for a command that works for all tenants.
func (f *storeFlag) registerStore(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.where, "store", "", "`WHERE` sessions are kept: a SQLite file, a postgres:// URL, or none (default $COMPOSE_STORE, or a file under $XDG_STATE_HOME)")
}

func (f *storeFlag) chosen() string { return cmp.Or(f.where, os.Getenv("COMPOSE_STORE")) }

func (f *storeFlag) none() bool { return f.chosen() == "none" }

// open returns a host that acts for the command's user, and the function that closes the store.
func (f *storeFlag) open(ctx context.Context) (*session.Host, func(), error) {
	if f.none() {
		host, err := f.hostOn(nil)
		return host, func() {}, err
	}
	store, err := f.openStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	closeStore := func() { _ = store.Close() } // every commit is on the disk already
	host, err := f.hostOn(store)
	if err != nil {
		closeStore()
		return nil, nil, err
	}
	return host, closeStore, nil
}

type closableStore interface {
	session.Store
	io.Closer
}

func (f *storeFlag) openStore(ctx context.Context) (closableStore, error) {
	where := f.chosen()
	scheme, _, isURL := strings.Cut(where, "://")
	switch {
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return postgres.Open(ctx, where)
	case isURL:
		return nil, badRequest("--store: there is no store for %s:// addresses", scheme)
	case where == "":
		dir, err := userdir.State()
		if err != nil {
			return nil, badRequest("%w", err)
		}
		where = filepath.Join(dir, "sessions.db")
	}
	return sqlite.Open(ctx, where)
}

// openExisting is for commands that act on existing sessions, to which a named file
// that is missing is an error.
func (f *storeFlag) openExisting(ctx context.Context) (closableStore, error) {
	if f.none() {
		return nil, badRequest("this needs a store, and --store is none")
	}
	if where := f.chosen(); where != "" && !strings.Contains(where, "://") {
		if _, err := os.Stat(where); errors.Is(err, fs.ErrNotExist) {
			return nil, badRequest("there is no store at %s", where)
		}
	}
	return f.openStore(ctx)
}

// withHost adds --store and --tenant to cmd, and makes cmd call work with a host that acts for
// the command's user.
func (f *storeFlag) withHost(cmd *cobra.Command, work func(host *session.Host, args []string) error) *cobra.Command {
	return f.withStore(cmd, func(store session.Store, args []string) error {
		host, err := f.hostOn(store)
		if err != nil {
			return err
		}
		return work(host, args)
	})
}

// withStore is withHost for work that needs the store itself, which is nil for "none".
func (f *storeFlag) withStore(cmd *cobra.Command, work func(store session.Store, args []string) error) *cobra.Command {
	f.register(cmd)
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if f.none() {
			return work(nil, args)
		}
		store, err := f.openExisting(cmd.Context())
		if err != nil {
			return err
		}
		defer store.Close()
		return work(store, args)
	}
	return cmd
}

// words returns the flags as they were given, for a command that is printed.
func (f *storeFlag) words() []string {
	if f.tenant == "" {
		return f.storeWords()
	}
	return append(f.storeWords(), "--tenant", string(f.tenant))
}

// storeWords replaces a URL that may hold a password with a placeholder.
func (f *storeFlag) storeWords() []string {
	if f.where == "" {
		return nil
	}
	if strings.Contains(f.where, "://") {
		address, err := url.Parse(f.where)
		if err != nil || address.Redacted() != address.String() || address.Query().Has("password") {
			return []string{"--store", "YOUR STORE"}
		}
	}
	return []string{"--store", f.where}
}

// commands returns the commands that go on with a session, given the one that resumes it.
func (f *storeFlag) commands(name string, resume []string) terminal.Commands {
	return terminal.Commands{Resume: resume, Send: f.commandOn("send", name), Pending: f.commandOn("pending", name)}
}

// commandOn returns the start of a command on a stored session, or nil if no store keeps it.
func (f *storeFlag) commandOn(command, name string) []string {
	if f.none() || name == "" {
		return nil
	}
	return append([]string{"compose", command, "--session", name}, f.words()...)
}
