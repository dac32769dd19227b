package server

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync"

	"github.com/compose/compose/session"
)

// A directory is an authenticator that is told its principals.
type directory struct{ byToken sync.Map }

func (d *directory) Authenticate(r *http.Request) (session.Principal, error) {
	found, _ := d.byToken.Load(BearerToken(r))
	switch found := found.(type) {
	case session.Principal:
		return found, nil
	case error:
		return session.Principal{}, found
	}
	return session.Principal{}, ErrUnauthenticated
}

// An office is a node whose callers are principals.
type office struct {
	*client
	directory *directory
}

func (s *site) startOffice(changes ...func(*settings)) *office {
	d := new(directory)
	changes = append(changes, func(c *settings) {
		c.Authenticator = d
		c.Worker.Concurrency = 64
	})
	return &office{client: s.start(changes...), directory: d}
}

// A person calls an office as one principal.
type person struct {
	office *office
	token  string
}

func (o *office) admit(p session.Principal) person {
	token := fmt.Sprintf("%x", must(json.Marshal(p)))
	o.directory.byToken.Store(token, p)
	return person{office: o, token: token}
}

func can(rights ...session.Right) []session.Right { return rights }

func (p person) do(method, path, body string, headers ...string) answer {
	p.office.Helper()
	return p.office.do(method, path, body, append(headers, "Authorization", "Bearer "+p.token)...)
}

func (p person) get(path string) answer { return p.do("GET", path, "") }

func (p person) post(path, body string, headers ...string) answer {
	return p.do("POST", path, body, headers...)
}

// run makes a run and waits for its end.
func (p person) run(body string, headers ...string) answer {
	p.office.Helper()
	return p.post("/v1/runs?wait=50s", body, headers...).want(200)
}
