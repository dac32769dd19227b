package access

import (
	"crypto/sha256"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/spec"
)

func FuzzAnAccessFileIsSoundOrHasAnErrorWithAPlace(f *testing.F) {
	f.Setenv("WEB_TOKEN", "the-web-token")
	path := filepath.Join(f.TempDir(), "access.yaml")
	f.Add(`principals:
  - {name: web, token_env: WEB_TOKEN, can: [run, read], specs: [support], tenant: acme}
  - {name: kim, token_sha256: ` + hashOf("kim") + `, can: approve, groups: finance}`)
	f.Add(`oidc: {issuer: "https://id.example", audience: a, header: X-Token, tenant_claim: t, grants: [{group: g, can: [read]}]}`)
	f.Add(`{"principals": [{"name": "a", "token": "b", "can": []}, null], "oidc": null}`)
	f.Add("x-base: &b {can: admin, token_env: WEB_TOKEN}\nprincipals: [{<<: *b, name: a}]")
	f.Fuzz(func(t *testing.T, content string) {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		read, err := readRules(path, options) // it does not contact the issuer
		if err != nil {
			problems, _ := errors.AsType[spec.Problems](err)
			if len(problems) == 0 || problems[0].Line < 1 {
				t.Errorf("an error with no place: %v", err)
			}
			if strings.Contains(err.Error(), "the-web-token") && !strings.Contains(content, "the-web-token") {
				t.Errorf("the error shows a token: %v", err)
			}
			return
		}
		taken := map[any]bool{[sha256.Size]byte{}: true, "": true}
		for _, h := range read.holders {
			if taken[h.digest] || taken[h.principal.Name] || len(h.principal.Can) == 0 {
				t.Errorf("%+v lacks rights, or a name and a token of its own", h.principal)
			}
			taken[h.digest] = true
			taken[h.principal.Name] = true
		}
	})
}
