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

	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
)

// storeFlag is the flag that says where sessions are kept.
type storeFlag struct{ where string }

func (f *storeFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.where, "store", "", "`WHERE` sessions are kept: a SQLite file, a postgres:// URL, or none (default $COMPOSE_STORE, or a file under $XDG_STATE_HOME)")
}

func (f *storeFlag) chosen() string { return cmp.Or(f.where, os.Getenv("COMPOSE_STORE")) }

func (f *storeFlag) none() bool { return f.chosen() == "none" }

// open returns a host on the store, and the function that closes the store.
func (f *storeFlag) open(ctx context.Context) (*session.Host, func(), error) {
	if f.none() {
		return session.New(nil), func() {}, nil
	}
	store, err := f.openStore(ctx)
	if err != nil {
		return nil, nil, err
	}
	return session.New(store), func() { _ = store.Close() }, nil // every commit is on the disk already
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

// withHost adds --store to cmd, and makes cmd call work with a host on that store.
func (f *storeFlag) withHost(cmd *cobra.Command, work func(host *session.Host, args []string) error) *cobra.Command {
	return f.withStore(cmd, func(store session.Store, args []string) error {
		return work(session.New(store), args)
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

// words returns the flag as it was given, for a command that is printed. A URL
// that may hold a password is replaced with a placeholder.
func (f *storeFlag) words() []string {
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

// sendWords returns the start of the command that sends a message to a session, or nil
// if no store has it.
func (f *storeFlag) sendWords(name string) []string {
	if f.none() || name == "" {
		return nil
	}
	return append([]string{"compose", "send", "--session", name}, f.words()...)
}
