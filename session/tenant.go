package session

import (
	"context"
	"strings"

	"github.com/compose/compose/runner"
)

// A TenantStore is a [Store] that can list by tenant and by several specs. The package
// storetest checks an implementation.
//
// It need not keep tenants apart by itself. A host gives it the names, the keys and the memory
// keys of a tenant in the form of [StoredName], so those of two tenants never meet. The store
// keeps [Run.Tenant] and [Pending.Tenant] as it is given them.
//
// It has to be the three optional stores below as well. A host reaches a tenant's part of a
// store through one wrapper, which has the same methods whatever it wraps.
type TenantStore interface {
	Store
	EventStore
	MailboxStore
	runner.MemoryStore

	// These are Runs, Pending and Prune for only what is in a scope. PruneIn takes a tenant,
	// and goes by the sessions' stored names.
	RunsIn(ctx context.Context, scope Scope, f RunFilter) ([]Run, error)
	PendingIn(ctx context.Context, scope Scope, f PendingFilter) ([]Pending, error)
	PruneIn(ctx context.Context, tenant string, f PruneFilter, limit int) ([]Head, error)
}

// A Scope is a part of a store. Each of its fields that is set narrows it.
type Scope struct {
	Tenant string
	Specs  []string
}

// tenantSeparator is a control character, so no name has it.
const tenantSeparator = "\x1f"

// StoredName returns a tenant's name or key as a store has it. With no tenant that is the
// name itself.
func StoredName(tenant, name string) string {
	if tenant == "" {
		return name
	}
	return tenant + tenantSeparator + name
}

// SplitStoredName is the inverse of [StoredName].
func SplitStoredName(stored string) (tenant, name string) {
	tenant, name, hasTenant := strings.Cut(stored, tenantSeparator)
	if !hasTenant {
		return "", stored
	}
	return tenant, name
}

// ownName returns a stored name without its tenant.
func ownName(stored string) string {
	_, name := SplitStoredName(stored)
	return name
}

// MemoryStore returns the memories of the host's tenant, or nil if the store keeps none.
func (h *Host) MemoryStore() runner.MemoryStore {
	store, ok := h.root.store.(runner.MemoryStore)
	if !ok {
		return nil
	}
	return tenantMemory{store, h.scope.Tenant}
}

// A tenantMemory has the memories of one tenant, which may be none.
type tenantMemory struct {
	store  runner.MemoryStore
	tenant string
}

// stored keeps a key, which may hold anything, from passing for one of another tenant.
func (m tenantMemory) stored(key string) string {
	if m.tenant == "" && strings.Contains(key, tenantSeparator) {
		return tenantSeparator + key
	}
	return StoredName(m.tenant, key)
}

func (m tenantMemory) SaveMemory(ctx context.Context, key string, memory runner.Memory, limit int) error {
	return m.store.SaveMemory(ctx, m.stored(key), memory, limit)
}

func (m tenantMemory) Memories(ctx context.Context, key string) ([]runner.Memory, error) {
	return m.store.Memories(ctx, m.stored(key))
}

func (m tenantMemory) ForgetMemory(ctx context.Context, key, id string) (bool, error) {
	return m.store.ForgetMemory(ctx, m.stored(key), id)
}

func (m tenantMemory) ClearMemories(ctx context.Context, key string) (int, error) {
	return m.store.ClearMemories(ctx, m.stored(key))
}
