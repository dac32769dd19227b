package batch

import (
	"os"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestALedgerMayBeTornButNotDamaged(t *testing.T) {
	o := stored(t, options(t, numbered(2), echo))
	_, err := run(t.Context(), o)
	check(t, err)
	path := (&output{path: o.Out}).hidden()
	whole := rig.Read(path)

	for _, torn := range []string{whole[:len(whole)-9], whole + "\x00\x00\x00", ""} {
		check(t, os.WriteFile(path, []byte(torn), 0o600))
		p, err := run(t.Context(), o)
		check(t, err)
		rig.Equal(t, p.Earlier, 2)
	}
	for damaged, want := range map[string]string{
		whole + "{\"row\":\"7\"}\n":                             "cannot be read",
		strings.Replace(whole, `"version":1`, `"version":2`, 1): "a newer version",
	} {
		check(t, os.WriteFile(path, []byte(damaged), 0o600))
		if _, err := run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnInputWithNoSchemaDoesNotHideDrift(t *testing.T) {
	digest := func(answer string) key {
		return specKey(rig.Plan(t, "inputs: {free: }\nlayers: [{type: model, config: {provider: script, script: [{text: "+answer+"}]}}]"))
	}
	if digest("One.") == digest("Two.") {
		t.Error("two specs have one digest")
	}
}
