package openapi_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/credential"
	"github.com/compose/compose/runner"
)

const schemes = `components: {securitySchemes: {basic: {type: http, scheme: basic}, bearer: {type: http, scheme: Bearer}, ` +
	`oauth: {type: oauth2}, digest: {type: http, scheme: digest}, header: {type: apiKey, in: header, name: X-Key}, ` +
	`query: {type: apiKey, in: query, name: key}, cookie: {type: apiKey, in: cookie, name: sid}}}`

// withCredential is [files] for a layer that has the credential of [vault].
func withCredential(keys, document string, calls ...string) rig.Files {
	return filesWith([]string{
		"{name: key, type: credential, config: {func: vault}}",
		"{type: openapi, deps: {credential: key}, config: {document: api.yaml, " + atAPI + ", " + keys + "}}",
	}, document, calls...)
}

// vault gives the secrets "ada:secret+1", "ada:secret+2" and so on.
func vault() compositor.Type {
	var fetches atomic.Int32
	return credential.Type(credential.Func("vault", func(context.Context, credential.Request) (credential.Token, error) {
		return credential.Token{Secret: fmt.Sprint("ada:secret+", fetches.Add(1))}, nil
	}))
}

func TestTheCredentialGoesWhereTheDocumentSays(t *testing.T) {
	requests := make(chan string, 1)
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests <- lineOf(r)
		echo(w, r)
	})
	for name, c := range map[string]struct{ keys, security, want string }{
		"a bearer token":          {"", "[{bearer: []}]", "/p Authorization:Bearer ada:secret+1"},
		"OAuth":                   {"", "[{oauth: [read]}]", "/p Authorization:Bearer ada:secret+1"},
		"a password":              {"", "[{basic: []}]", "/p Authorization:Basic YWRhOnNlY3JldCsx"},
		"a header":                {"", "[{header: []}]", "/p X-Key:ada:secret+1"},
		"the query":               {"", "[{query: []}]", "/p?key=ada%3Asecret%2B1"},
		"a cookie":                {"", "[{cookie: []}]", "/p Cookie:sid=ada:secret+1"},
		"a token before the rest": {"", "[{}, {basic: []}, {bearer: []}]", "/p Authorization:Bearer ada:secret+1"},
		"the one that is missing": {"headers: {x-key: app}", "[{header: [], cookie: []}]", "/p X-Key:app Cookie:sid=ada:secret+1"},
		"where the spec puts it":  {`headers: {V: "Token ${credential}"}`, "[{bearer: []}]", "/p V:Token ada:secret+1"},
		"in the spec's query":     {`query: {t: "${credential}"}`, "[{bearer: []}]", "/p?t=ada%3Asecret%2B1"},
		"nowhere":                 {"", "[]", "/p"},
	} {
		t.Run(name, func(t *testing.T) {
			document := "security: [{header: []}], " + schemes + ", " + operation("get", "/p", "security: "+c.security)
			o := rig.Run(t, withCredential(c.keys, document, "op {}").Plan(t, vault()), runner.Request{Prompt: "go"}, runner.Succeeded)
			rig.Equal(t, <-requests, "GET "+c.want)
			if c.want != "/p" {
				rig.Match(t, o.Results(), "GET /p…[redacted]…")
			}
		})
	}
}

func TestARefusedCredentialIsRenewed(t *testing.T) {
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer ada:secret+2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	// This document says nothing of security.
	plan := withCredential("", operation("post", "/p", ""), "op {}").Plan(t, vault())
	rig.Equal(t, rig.Run(t, plan, runner.Request{Prompt: "go"}, runner.Succeeded).Results(), []string{"HTTP 200 OK"})
}

func TestWarningsAboutSecurity(t *testing.T) {
	serve(t, echo)
	document := func(security string) string {
		return schemes + ", paths: {/p: {get: {operationId: op, security: " + security + "}, head: {operationId: other, security: [{bearer: []}]}}}"
	}
	check := func(f rig.Files, want ...string) {
		t.Helper()
		rig.Match(t, warningsOf(f.Plan(t, vault())), want...)
	}
	check(files(atAPI, document("[{query: []}]")), `the operation "op" (GET /p) needs the security scheme "query" (query key), and none is given; …`)
	check(files(atAPI+", query: {key: k}, headers: {authorization: a}", document("[{query: []}]")))
	check(withCredential("", document("[{digest: []}]")), `the operation "op" (GET /p) is left out: it needs the security scheme "digest", which …`)
	check(withCredential("", document("[{header: [], query: []}]")), `…is left out: it needs …"header" (header X-Key) and …"query" (query key), which …`)
	check(withCredential("allow: op", document("[]")), "no operation sends the layer's credential…")
}
