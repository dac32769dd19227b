package server_test

import (
	"log"
	"net/http"
	"os"

	"github.com/compose/compose/server"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// The API and the inbox go under a prefix in a program's own mux.
func ExampleNew() {
	var w *worker.Worker // from worker.New
	mux := http.NewServeMux()

	api, err := server.New(w, server.Config{Token: os.Getenv("AGENTS_TOKEN"), Hosts: []string{"shop.example.com"}})
	if err != nil {
		log.Fatal(err)
	}
	mux.Handle("/agents/", http.StripPrefix("/agents", api))
}

// logins is the program's own record of who is signed in.
type logins struct{ byToken map[string]user }

type user struct{ email, company string }

func (l logins) Authenticate(r *http.Request) (session.Principal, error) {
	u, ok := l.byToken[server.BearerToken(r)]
	if !ok {
		return session.Principal{}, server.ErrUnauthenticated
	}
	return session.Principal{Name: u.email, Tenant: u.company, Can: []session.Right{session.CanRun, session.CanRead}}, nil
}

// A program says who is calling, by its own logins.
func ExampleAuthenticator() {
	var w *worker.Worker // from worker.New

	api, err := server.New(w, server.Config{Authenticator: logins{}})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("/", api)
}
