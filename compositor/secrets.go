package compositor

// FetchedSecrets are the secrets of a run, including those that layers fetch while it
// goes on. The methods are safe for concurrent use.
type FetchedSecrets interface {
	// All returns the secrets so far, in the form of [Scope.Secrets]. The caller must
	// not change the result.
	All() []string
	// Put replaces the secrets of one source, which is any comparable value. They are
	// masked from then on, so call it before a secret is sent anywhere.
	Put(source any, values []string)
}

// AllSecrets returns Secrets together with those that have been fetched so far. A layer
// that cuts or stores a text masks these in it first.
func (s *Scope) AllSecrets() []string {
	if s.Fetched == nil {
		return s.Secrets
	}
	return s.Fetched.All()
}
