package catalog

// usualWindow is the least that a current model takes. A smaller window in the
// catalogue is that of one old model or of one host, and says nothing of others.
const usualWindow = 128_000

// claudeWindow is what every Claude takes.
const claudeWindow = 200_000

// Window returns the most tokens of a request to a model, or 0 if that is in
// doubt. Too small a guess would refuse prompts that the model takes. If the
// window is another model's, relative is its name.
//
// atVendor says that the address is the provider's own. Elsewhere a name such as
// gpt-4 may stand for any of its versions.
func Window(provider, name string, atVendor bool) (tokens int, relative string) {
	m, _ := Lookup(provider, name)
	if m.Exact && atVendor {
		return m.InputWindow, ""
	}
	asked := parseName(name)
	if !m.Exact && asked.family == "claude" && asked.major < 4 {
		return claudeWindow, ""
	}
	if m.InputWindow < usualWindow {
		return 0, ""
	}
	if m.Exact {
		return m.InputWindow, ""
	}
	return m.InputWindow, m.Name
}
