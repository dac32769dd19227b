package access

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/server"
	"github.com/compose/compose/server/internal/issuerurl"
	"github.com/compose/compose/server/oidc"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

// A checker makes rules of a document, and notes each mistake that decoding cannot see.
// No message of its holds a token, or what may be one in the wrong place.
type checker struct {
	options  Options
	rules    *rules
	problems spec.Problems

	reported    map[string]bool              // the paths that have a problem
	nameLines   map[string]int               // where each principal's name is
	tokenOwners map[[sha256.Size]byte]string // as a message calls them
}

func newChecker(options Options, problems spec.Problems) *checker {
	c := &checker{
		options:     options,
		rules:       &rules{names: map[string]bool{server.SharedName: true}, groups: map[string]bool{}},
		problems:    problems,
		reported:    map[string]bool{},
		nameLines:   map[string]int{},
		tokenOwners: map[[sha256.Size]byte]string{},
	}
	for _, problem := range problems {
		c.reported[problem.Path] = true
	}
	if token := strings.TrimSpace(options.SharedToken); token != "" {
		c.tokenOwners[sha256.Sum256([]byte(token))] = "the server's shared token"
	}
	return c
}

// errorf notes a mistake, unless its place has one already.
func (c *checker) errorf(at place, format string, args ...any) {
	if c.reported[at.Path] {
		return
	}
	c.reported[at.Path] = true
	c.problems = append(c.problems, spec.Problem{Place: at.Place, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) checkDocument(doc *document, at place) {
	if doc.Principals == nil && doc.OIDC == nil && len(c.problems) == 0 {
		c.errorf(at, `an access file needs "principals" or "oidc"; to let nobody in, write "principals: []"`)
	}
	for i := range doc.Principals {
		if item := at.key("principals").item(i); item.isMapping() {
			c.checkEntry(&doc.Principals[i], item)
		}
	}
	if at.key("oidc").isMapping() {
		c.checkIssuer(doc.OIDC, at.key("oidc"))
	}
}

func (c *checker) checkEntry(e *entry, at place) {
	c.checkOwnName(e.Name, at.key("name"))
	c.checkRights(e.Can, at.key("can"))
	c.checkSpecs(e.Specs, at.key("specs"))
	for i, group := range e.Groups {
		c.checkName(group, at.key("groups").item(i))
		c.rules.groups[group] = true
	}
	if at.key("tenant").isWritten() && strings.TrimSpace(e.Tenant) == "" {
		c.errorf(at.key("tenant"), "the tenant is empty; name one, or leave the key out to give access to all tenants")
	}
	if e.Tenant == "*" {
		c.errorf(at.key("tenant"), "a tenant is a name, not a pattern; leave the key out to give access to all tenants")
	}
	c.checkName(e.Tenant, at.key("tenant"))

	principal := session.Principal{Name: e.Name, Groups: e.Groups, Can: e.Can, Tenant: e.Tenant, Specs: e.Specs}
	c.rules.holders = append(c.rules.holders, holder{principal: principal, digest: c.checkToken(e, at)})
	c.rules.names[e.Name] = true
}

// checkName checks the name of a principal, a group or a tenant, if it is written.
func (c *checker) checkName(name string, at place) {
	switch {
	case !at.isWritten():
		return
	case session.CheckName(name) != nil:
		c.errorf(at, "expected a name: text of 1 to 200 bytes, with no control character")
	case name != strings.TrimSpace(name):
		c.errorf(at, "the name %q begins or ends with a space", name)
	case strings.Contains(name, "${"):
		c.errorf(at, "${…} is not expanded in an access file; write the name out")
	}
}

func (c *checker) checkOwnName(name string, at place) {
	if !at.hasValue() { // decoding has asked for it
		return
	}
	c.checkName(name, at)
	if name == server.SharedName {
		c.errorf(at, "%q is the name of the server's shared token; choose another", name)
	}
	if line, isTaken := c.nameLines[name]; isTaken {
		c.errorf(at, "the principal on line %d is also named %q", line, name)
		return
	}
	c.nameLines[name] = at.Line
}

func (c *checker) checkRights(rights []session.Right, at place) {
	if rights != nil && len(rights) == 0 {
		c.errorf(at, "the list is empty; the rights are run, read, answer, approve and admin")
	}
}

func (c *checker) checkSpecs(specs []string, at place) {
	if at.isWritten() && len(specs) == 0 {
		c.errorf(at, "the list is empty; name the specs, or leave the key out to give access to all")
	}
	for i, name := range specs {
		if len(c.options.Specs) > 0 && !slices.Contains(c.options.Specs, name) {
			c.errorf(at.item(i), "the spec %q is not served%s", text.Line(name, 80), text.Hint(name, c.options.Specs))
		}
		c.checkName(name, at.item(i))
	}
}

// checkToken returns the digest of an entry's token.
func (c *checker) checkToken(e *entry, at place) (digest [sha256.Size]byte) {
	var err error
	switch {
	case e.TokenEnv != "" && e.TokenSHA256 != "":
		err = errBothTokens
	case e.TokenEnv != "":
		at = at.key("token_env")
		digest, err = digestOfVariable(e.TokenEnv)
	case e.TokenSHA256 != "":
		at = at.key("token_sha256")
		digest, err = parseDigest(e.TokenSHA256)
	default:
		err = errNoToken
	}
	if err != nil {
		c.errorf(at, "%v", err)
		return digest
	}

	if owner, isTaken := c.tokenOwners[digest]; isTaken {
		c.errorf(at, "this token is also %s; each principal needs its own", owner)
		return digest
	}
	c.tokenOwners[digest] = fmt.Sprintf("that of %q", text.Line(e.Name, 80))
	return digest
}

func (c *checker) checkIssuer(config *oidc.Config, at place) {
	if err := issuerurl.Check(config.Issuer); err != nil && at.key("issuer").hasValue() {
		c.errorf(at.key("issuer"), "%v", err)
	}
	if strings.TrimSpace(config.Audience) == "" && at.key("audience").hasValue() {
		c.errorf(at.key("audience"), "the audience is empty; it is the client id that the issuer has for this server")
	}
	if config.Header != "" && !httpguts.ValidHeaderFieldName(config.Header) {
		c.errorf(at.key("header"), "expected the name of a header, such as X-Forwarded-Access-Token")
	}
	if claim := at.key("tenant_claim"); claim.isWritten() && !claim.hasValue() {
		c.errorf(claim, `the claim is missing; name one, or write "" to give the issuer's people access to all tenants`)
	}
	for i, grant := range config.Grants {
		c.checkName(grant.Group, at.key("grants").item(i).key("group"))
		c.checkRights(grant.Can, at.key("grants").item(i).key("can"))
		c.rules.groups[grant.Group] = true
	}
	if len(c.problems) > 0 {
		return
	}

	issuer, err := oidc.New(*config)
	if err != nil {
		c.errorf(at, "%v", err)
	}
	c.rules.issuer = issuer
	c.rules.issuerConfig = config
}
