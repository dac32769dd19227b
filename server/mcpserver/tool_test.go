package mcpserver

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestEachSpecGetsAValidToolNameOfItsOwn(t *testing.T) {
	long := strings.Repeat("x", 200)
	names := toolNames([]string{"a_b", "a b", "a/b", "v1.2-x", "my agent", "客服", "退款", long, long + "y"})
	if diff := cmp.Diff([]string{"a_b", "v1.2-x", "my_agent"}, []string{names["a_b"], names["v1.2-x"], names["my agent"]}); diff != "" {
		t.Error(diff)
	}
	seen := map[string]bool{}
	for spec, name := range names {
		if seen[name] || len(name) > maxToolName || notInToolName().MatchString(name) {
			t.Errorf("%q is named %q", spec, name)
		}
		seen[name] = true
	}
}
