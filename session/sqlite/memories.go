package sqlite

import "context"

// ForgetMemory implements [runner.MemoryStore]. It erases the text from the file,
// as [Store.Prune] does that of a session.
func (s *Store) ForgetMemory(ctx context.Context, key, id string) (bool, error) {
	found, err := s.store.ForgetMemory(ctx, key, id)
	if err != nil {
		return false, err
	}
	return found, s.erase(ctx, found)
}

// ClearMemories implements [runner.MemoryStore]. It erases as [Store.ForgetMemory] does.
func (s *Store) ClearMemories(ctx context.Context, key string) (int, error) {
	count, err := s.store.ClearMemories(ctx, key)
	if err != nil {
		return 0, err
	}
	return count, s.erase(ctx, count > 0)
}
