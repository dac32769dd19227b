package catalog

import "github.com/compose/compose/internal/text"

// Suggest returns the name in a provider's list that is nearest to one that it
// lacks, or "".
func Suggest(provider, name string) string {
	provider = listOf(provider)
	asked := parseName(name)

	// Another version is no slip of the pen, however alike the names look.
	var ofSameVersion []string
	for line := range lines() {
		listed, candidate, _ := splitKey(line)
		if listed != provider {
			continue
		}
		parsed := parseName(candidate)
		if asked.family == "" || parsed.major == asked.major && parsed.minor == asked.minor {
			ofSameVersion = append(ofSameVersion, candidate)
		}
	}
	if closest := text.Closest(name, ofSameVersion); closest != "" {
		return closest
	}

	_, relative, _ := splitKey(nearestAmong(provider, asked, func(listed string) bool { return listed == provider }))
	return relative
}
