package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/session"
)

// tenantFlag is the value of --tenant. It refuses an empty one, so that an unset shell
// variable cannot widen a command to all tenants.
type tenantFlag string

func (t *tenantFlag) Type() string { return "string" }

func (t *tenantFlag) String() string { return string(*t) }

func (t *tenantFlag) Set(name string) error {
	if name == "" {
		return errors.New("it is empty")
	}
	if !ids.IsName(name) {
		return fmt.Errorf("a tenant's name is text of at most %d bytes, not blank and with no control character", ids.MaxName)
	}
	*t = tenantFlag(name)
	return nil
}

// principal returns whom a command acts for: its user, in the tenant of --tenant.
func (f *storeFlag) principal() session.Principal {
	return session.Principal{Name: terminal.User(), Tenant: string(f.tenant), Local: true}
}

// hostOn returns the host that acts for the command's user. The store is nil for "none".
func (f *storeFlag) hostOn(store session.Store) (*session.Host, error) {
	return session.New(store).As(f.principal())
}

// withTenantHint adds to the error for a session that was not found which tenants have one of
// that name. It returns any other error as it is.
func (f *storeFlag) withTenantHint(ctx context.Context, name string, err error) error {
	if !errors.Is(err, session.ErrNotFound) {
		return err
	}
	if hint := f.tenantHint(ctx, name); hint != "" {
		return fmt.Errorf("%w\n%s", err, hint)
	}
	return err
}

// noteTenants follows an empty list of what a session has. It says which tenants have a
// session of that name, if any has.
func (f *storeFlag) noteTenants(cmd *cobra.Command, name string) {
	if hint := f.tenantHint(cmd.Context(), name); hint != "" {
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "%s", hint)
	}
}

// tenantHint says which tenants have a session of this name. It is empty if none has, if the
// command names a tenant already, and after an error of the store.
func (f *storeFlag) tenantHint(ctx context.Context, name string) string {
	if f.tenant != "" || name == "" {
		return ""
	}
	host, closeStore, err := f.open(ctx)
	if err != nil {
		return ""
	}
	defer closeStore()

	tenants := tenantsWith(ctx, host, name)
	switch {
	case len(tenants) == 0 || slices.Contains(tenants, ""):
		return ""
	case len(tenants) == 1:
		return fmt.Sprintf("The tenant %q has a session of that name. Add %s", tenants[0], terminal.Command("--tenant", tenants[0]))
	}
	list := text.Line(text.Exact(strings.Join(tenants, ", ")), 200)
	return "These tenants have a session of that name: " + list + ". Name one with --tenant."
}

// tenantsWith returns the tenants, in order, that have lately run a session of this name. A
// store has no index for that, and a hint is not worth reading all of its runs.
func tenantsWith(ctx context.Context, host *session.Host, name string) []string {
	runs, _ := host.Runs(ctx, session.RunFilter{Limit: 1000, OmitRequest: true})
	var tenants []string
	for _, run := range runs {
		if run.Session == name {
			tenants = append(tenants, run.Tenant)
		}
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// tenantWords says whose data a command has looked at, where it sees only one tenant's or none's.
func (f *storeFlag) tenantWords() string {
	if f.tenant == "" {
		return "outside the tenants"
	}
	return fmt.Sprintf("in the tenant %q", f.tenant)
}

// sessionLabel names a session, with its tenant if it has one.
func sessionLabel(name, tenant string) string {
	if tenant == "" {
		return text.Exact(name)
	}
	return text.Exact(name + " of the tenant " + tenant)
}

// withColumn puts a column into a table, before the one at an index. It leaves the column out
// if all of its cells are empty. The first row has the headings.
func withColumn(rows [][]string, at int, heading string, cells []string) [][]string {
	if !slices.ContainsFunc(cells, func(cell string) bool { return cell != "" }) {
		return rows
	}
	for i, cell := range slices.Concat([]string{heading}, cells) {
		if cell == "" {
			cell = "-"
		}
		rows[i] = slices.Insert(rows[i], at, text.Exact(cell))
	}
	return rows
}
