package access

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/issuer"
	"github.com/compose/compose/server"
	"github.com/compose/compose/session"
)

var options = Options{Specs: []string{"support", "billing"}, SharedToken: "the-shared-token"}

func write(t *testing.T, content string) {
	t.Helper()
	if err := os.WriteFile("access.yaml", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, content string) (*File, error) {
	t.Chdir(t.TempDir())
	t.Setenv("WEB_TOKEN", " the-web-token\n")
	t.Setenv("SHORT_TOKEN", "abc")
	write(t, content)
	return Load("access.yaml", options)
}

func hashOf(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// want checks whose a token is. With no name, it must be refused.
func (f *File) want(t *testing.T, token string, want session.Principal) {
	t.Helper()
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("Authorization", "Bearer "+token)
	got, err := f.Authenticate(r)
	if diff := cmp.Diff(want, got); diff != "" || errors.Is(err, server.ErrUnauthenticated) != (want.Name == "") {
		t.Errorf("%v %s", err, diff)
	}
}

var nobody session.Principal

func TestATokenNamesItsPrincipal(t *testing.T) {
	token, hash := NewToken()
	f, err := load(t, `
principals:
  - {name: web, token_env: WEB_TOKEN, can: [run, read], specs: [support], tenant: acme}
  - {name: kim, token_sha256: `+strings.ToUpper(hash)+`, can: approve, groups: finance}`)
	if err != nil {
		t.Fatal(err)
	}
	f.want(t, "the-web-token", session.Principal{Name: "web", Can: []session.Right{"run", "read"}, Specs: []string{"support"}, Tenant: "acme"})
	f.want(t, token, session.Principal{Name: "kim", Can: []session.Right{"approve"}, Groups: []string{"finance"}})
	f.want(t, hash, nobody)
	f.want(t, "", nobody)
}

func TestAllMistakesAreReportedInPlace(t *testing.T) {
	_, err := load(t, `principals:
  - {name: web, token_env: WEB_TOKEN, can: [raed], specs: [supprot]}
  - {name: web, token_sha256: `+hashOf("the-web-token")+`, can: [read]}
  - {name: shared-token, token_sha256: `+hashOf("the-shared-token")+`, can: []}
  - {name: a, token_env: NO_SUCH_TOKEN, can: [read], specs: [], tenant: ""}
  - {name: b, token_env: SHORT_TOKEN, can: [read], specs: null, tenant: null}
  - {name: c, token_env: pasted-by-mistake, can: [read], tenant: "${env.TENANT}"}
  - {name: d, token_sha256: pasted-by-mistake, can: [read], tennant: acme}
  - {name: e, token_sha256: `+hashOf("")+`, can: [read]}
  - {name: f, token: pasted-by-mistake, can: [read]}
oidc:
  issuer: http://id.example.com
  audience: ""
  header: "X Token"
  tenant_claim:
  grants: [{group: finance, can: [aprove]}]`)
	want := []string{
		`access.yaml:2:45: principals[0].can[0]: unknown value "raed"; did you mean "read"?`,
		`access.yaml:2:60: principals[0].specs[0]: the spec "supprot" is not served; did you mean "support"?`,
		`access.yaml:3:6: principals[1].name: the principal on line 2 is also named "web"`,
		`access.yaml:3:17: principals[1].token_sha256: this token is also that of "web"; each principal needs its own`,
		`access.yaml:4:6: principals[2].name: "shared-token" is the name of the server's shared token; choose another`,
		`access.yaml:4:26: principals[2].token_sha256: this token is also the server's shared token; each principal needs its own`,
		`access.yaml:4:106: principals[2].can: the list is empty; the rights are run, read, answer, approve and admin`,
		`access.yaml:5:15: principals[3].token_env: the variable NO_SUCH_TOKEN is unset or empty`,
		`access.yaml:5:54: principals[3].specs: the list is empty; name the specs, or leave the key out to give access to all`,
		`access.yaml:5:65: principals[3].tenant: the tenant is empty; name one, or leave the key out to give access to all tenants`,
		`access.yaml:6:15: principals[4].token_env: the token in SHORT_TOKEN is too short; it needs at least 8 characters`,
		`access.yaml:6:52: principals[4].specs: the list is empty; name the specs, or leave the key out to give access to all`,
		`access.yaml:6:65: principals[4].tenant: the tenant is empty; name one, or leave the key out to give access to all tenants`,
		`access.yaml:7:15: principals[5].token_env: expected the name of an environment variable, such as WEB_TOKEN, and not its value`,
		`access.yaml:7:58: principals[5].tenant: ${…} is not expanded in an access file; write the name out`,
		`access.yaml:8:15: principals[6].token_sha256: expected the SHA-256 of a token, as 64 hexadecimal digits`,
		`access.yaml:8:61: principals[6].tennant: unknown key; did you mean "tenant"?`,
		`access.yaml:9:15: principals[7].token_sha256: this is the SHA-256 of an empty text, which would let in every request with no token`,
		`access.yaml:10:5: principals[8]: a principal needs "token_env" or "token_sha256"`,
		`access.yaml:10:15: principals[8].token: unknown key; a token is not written here; give its variable as token_env, or its hash as token_sha256`,
		`access.yaml:12:3: oidc.issuer: an issuer must be https; http is allowed only on loopback`,
		`access.yaml:13:3: oidc.audience: the audience is empty; it is the client id that the issuer has for this server`,
		`access.yaml:14:3: oidc.header: expected the name of a header, such as X-Forwarded-Access-Token`,
		`access.yaml:15:3: oidc.tenant_claim: the claim is missing; name one, or write "" to give the issuer's people access to all tenants`,
		`access.yaml:16:35: oidc.grants[0].can[0]: unknown value "aprove"; did you mean "approve"?`,
	}
	if diff := cmp.Diff(want, strings.Split(fmt.Sprint(err), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestAFileOfAnotherShapeIsRefused(t *testing.T) {
	for _, content := range []string{"", "# nothing\n", "[a]", "a: [", "principals: web", "principals: [web, null]", "principals: [{name: a, token_env: WEB_TOKEN, can: read, tenant: '*'}]", "oidc: yes", "oidc: {}", "oidc: {grants: [a]}"} {
		if _, err := load(t, content); err == nil || !strings.HasPrefix(err.Error(), "access.yaml") {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestABadFileKeepsTheOldRules(t *testing.T) {
	f, err := load(t, `principals: [{name: web, token_env: WEB_TOKEN, can: [read]}]`)
	if err != nil {
		t.Fatal(err)
	}
	write(t, `principals: [{name: web, token_env: WEB_TOKEN, can: [admin], tenant: ""}]`)
	if f.Reload() == nil {
		t.Error("an empty tenant was accepted")
	}
	f.want(t, "the-web-token", session.Principal{Name: "web", Can: []session.Right{"read"}})

	write(t, `principals: []`)
	if err := f.Reload(); err != nil {
		t.Fatal(err)
	}
	f.want(t, "the-web-token", nobody)
}

func TestTheIssuersPeopleCannotPassForTheFiles(t *testing.T) {
	i := issuer.Start(t)
	f, err := load(t, `
principals: [{name: kim, token_env: WEB_TOKEN, can: [approve], groups: [audit]}]
oidc: {issuer: "`+i.URL+`", audience: compose, header: "", tenant_claim: "", grants: [{group: finance, can: [approve]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"kim", "audit", "finance", server.SharedName} {
		f.want(t, i.Token(map[string]any{"email": name, "groups": "finance"}), nobody)
	}
	token := i.Token(map[string]any{"email": "ann", "groups": []string{"kim", "finance", "audit"}})
	ann := session.Principal{Name: "ann", Groups: []string{"finance", "audit"}, Can: []session.Right{"approve"}}
	f.want(t, token, ann)

	// The keys outlast a reload.
	i.Down.Store(true)
	if err := f.Reload(); err != nil {
		t.Fatal(err)
	}
	f.want(t, token, ann)
}
