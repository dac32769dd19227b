package openapi_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestParameterStyles(t *testing.T) {
	serve(t, echo)
	// Each style gets a text, a list and an object.
	calls := []string{`op {v: "a b"}`, `op {v: [1, "x,y"]}`, `op {v: {k: 1, l: "m=n"}}`}
	for parameter, want := range map[string][]string{
		"in: path":                               {"/p/a%20b", "/p/1,x%2Cy", "/p/k,1,l,m%3Dn"},
		"in: path, explode: true":                {"/p/a%20b", "/p/1,x%2Cy", "/p/k=1,l=m%3Dn"},
		"in: path, style: label":                 {"/p/.a%20b", "/p/.1,x%2Cy", "/p/.k,1,l,m%3Dn"},
		"in: path, style: label, explode: true":  {"/p/.a%20b", "/p/.1.x%2Cy", "/p/.k=1.l=m%3Dn"},
		"in: path, style: matrix":                {"/p/;v=a%20b", "/p/;v=1,x%2Cy", "/p/;v=k,1,l,m%3Dn"},
		"in: path, style: matrix, explode: true": {"/p/;v=a%20b", "/p/;v=1;v=x%2Cy", "/p/;k=1;l=m%3Dn"},
		"in: query":                              {"/p?v=a%20b", "/p?v=1&v=x%2Cy", "/p?k=1&l=m%3Dn"},
		"in: query, explode: false":              {"/p?v=a%20b", "/p?v=1,x%2Cy", "/p?v=k,1,l,m%3Dn"},
		"in: query, style: spaceDelimited":       {"/p?v=a%20b", "/p?v=1%20x%2Cy", "/p?v=k%201%20l%20m%3Dn"},
		"in: query, style: pipeDelimited":        {"/p?v=a%20b", "/p?v=1%7Cx%2Cy", "/p?v=k%7C1%7Cl%7Cm%3Dn"},
		"in: query, style: deepObject":           {"/p?v=a%20b", "/p?v%5B%5D=1&v%5B%5D=x%2Cy", "/p?v%5Bk%5D=1&v%5Bl%5D=m%3Dn"},
		"in: header":                             {"/p V:a b", "/p V:1,x,y", "/p V:k,1,l,m=n"},
		"in: header, explode: true":              {"/p V:a b", "/p V:1,x,y", "/p V:k=1,l=m=n"},
		"in: cookie":                             {"/p Cookie:v=a%20b", "/p Cookie:v=1; v=x%2Cy", "/p Cookie:k=1; l=m=n"},
		"in: cookie, explode: false":             {"/p Cookie:v=a%20b", "/p Cookie:v=1,x%2Cy", "/p Cookie:v=k,1,l,m=n"},

		"in: header, content: {application/json: {}}": {`/p V:"a b"`, `/p V:[1,"x,y"]`, `/p V:{"k":1,"l":"m=n"}`},
		"in: query, content: {application/json: {}}":  {"/p?v=%22a%20b%22", "/p?v=%5B1%2C%22x%2Cy%22%5D", "/p?v=%7B%22k%22%3A1%2C%22l%22%3A%22m%3Dn%22%7D"},
	} {
		t.Run(parameter, func(t *testing.T) {
			path := "/p"
			if strings.HasPrefix(parameter, "in: path") {
				path = "/p/{v}"
			}
			got := results(t, files(atAPI, operation("get", path, "parameters: [{name: v, "+parameter+"}]"), calls...))
			rig.Equal(t, got, []string{"GET " + want[0], "GET " + want[1], "GET " + want[2]})
		})
	}
}

func TestRequests(t *testing.T) {
	serve(t, echo)
	const (
		form     = "application/x-www-form-urlencoded"
		sameName = "parameters: [{name: id, in: query}, {name: id, in: path}, {name: body, in: query}], requestBody: {content: {application/json: {}}}"
	)
	for name, c := range map[string]struct{ keys, document, args, want string }{
		"a JSON body": {
			document: operation("post", "/p", "requestBody: {content: {application/xml: {}, "+form+": {}, application/json: {}}}"),
			args:     `{body: {n: 9007199254740993, s: "<&>"}}`,
			want:     `POST /p Content-Type:application/json {"n":9007199254740993,"s":"<&>"}`,
		},
		"other types of JSON": {
			document: operation("patch", "/p", `requestBody: {content: {application/merge-patch+json: {}}}, responses: {200: {content: {text/xml: {}, application/hal+json: {}}}}`),
			args:     `{body: {n: null}}`,
			want:     `PATCH /p Accept:application/hal+json Content-Type:application/merge-patch+json {"n":null}`,
		},
		"a body that is left out": {document: operation("post", "/p", jsonBody("{type: object}")), args: `{}`, want: "POST /p"},
		"a text": {
			document: operation("put", "/p", "requestBody: {content: {text/plain: {schema: {type: string}}}}"),
			args:     `{body: "a \"b\""}`,
			want:     `PUT /p Content-Type:text/plain a "b"`,
		},
		"a form": {
			document: operation("post", "/p", "requestBody: {content: {"+form+": {encoding: {deep: {style: deepObject}}}}}"),
			args:     `{body: {a: "1&b=2", deep: {l: [{k: 1}]}, gone: null, list: [1, 2], o: {k: 1}}}`,
			want:     "POST /p Content-Type:" + form + " a=1%26b%3D2&deep%5Bl%5D%5B0%5D%5Bk%5D=1&list=1&list=2&o=%7B%22k%22%3A1%7D",
		},
		"parameters of the path": {
			document: `paths: {"/p/{a}": {parameters: [{$ref: "#/components/parameters/a"}, {name: v, in: query}], ` +
				`get: {operationId: op, parameters: [{name: v, in: query, explode: false}]}}}, components: {parameters: {a: {name: a, in: path}}}`,
			args: `{a: 1, v: [1, 2]}`,
			want: "GET /p/1?v=1,2",
		},
		"a placeholder with no parameter": {document: operation("get", "/é/{a}.json?all#2", ""), args: `{a: x}`, want: "GET /%C3%A9/x.json?all"},
		"one name in several places": {
			document: operation("post", "/p/{id}", sameName),
			args:     `{id: 1, query_id: 2, query_body: 3, body: 4}`,
			want:     "POST /p/1?id=2&body=3 Content-Type:application/json 4",
		},
		"a name is fixed in each place": {keys: "fixed: {id: 7}", document: operation("post", "/p/{id}", sameName), args: `{id: 1, query_id: 2}`, want: "POST /p/7?id=7"},
		"the spec's own headers and query": {
			keys:     "headers: {v: spec, Cookie: a=1}, query: {q: a&b}",
			document: operation("get", "/p", "parameters: [{name: V, in: header, required: true}, {name: q, in: query, required: true}, {name: b, in: cookie}]"),
			args:     `{b: 2}`,
			want:     "GET /p?q=a%26b V:spec Cookie:a=1; b=2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Equal(t, results(t, files(atAPI+", "+c.keys, c.document, "op "+c.args)), []string{c.want})
		})
	}
}

func TestAValueStaysInItsPlace(t *testing.T) {
	serve(t, echo)
	const document = `paths: {
		"/{id}": {get: {operationId: op, parameters: [
			{name: id, in: path}, {name: V, in: header}, {name: c, in: cookie}, {name: filter, in: query}, {name: tenant, in: query}]}},
		"/{id}/costs": {get: {operationId: costs, parameters: [{name: Host, in: header}]}}}`
	const notInPath = "…cannot be a part of the URL's path"
	for args, want := range map[string]string{
		`{id: "a/b?c#d"}`:                         "GET /a%2Fb%3Fc%23d?tenant=north",
		`{id: "@shop.example"}`:                   "GET /%40shop.example?tenant=north",
		`{id: "%2e%2e"}`:                          "GET /%252e%252e?tenant=north",
		`{id: ""}`:                                unsent + notInPath,
		`{id: ".."}`:                              unsent + notInPath,
		`{id: "a/../b"}`:                          unsent + notInPath,
		`{id: '..\b'}`:                            unsent + notInPath,
		`{id: "..;"}`:                             unsent + notInPath,
		`{id: "a/"}`:                              unsent + notInPath,
		`{id: "a/costs"}`:                         unsent + "a value has a slash, with which the path could be read as /{id}/costs",
		`{id: a, V: "1\r\nX-Key: 2"}`:             unsent + "the header V would have a line break or another control character",
		`{id: a, c: "1; admin=1\n"}`:              "GET /a?tenant=north Cookie:c=1%3B%20admin=1%0A",
		`{id: a, c: {"admin=1; b": 2}}`:           "GET /a?tenant=north Cookie:admin%3D1%3B%20b=2",
		`{id: a, filter: "1&tenant=south"}`:       "GET /a?filter=1%26tenant%3Dsouth&tenant=north",
		`{id: a, filter: {Tenant: south}}`:        unsent + `"filter" would set "Tenant", which is another parameter`,
		`{id: a, filter: {"tenant[]": south}}`:    unsent + `"filter" would set "tenant[]", which is another parameter`,
		`{id: a, tenant: south, Host: a.example}`: "error: …unknown properties: 'Host'",
	} {
		oneLine := strings.Join(strings.Fields(document), " ")
		rig.Match(t, results(t, files(atAPI+", allow: op, fixed: {tenant: north}", oneLine, "op "+args)), want)
	}
}

func TestAFixedParameterIsNeverLeftOut(t *testing.T) {
	serve(t, echo)
	document := operation("get", "/p", "parameters: [{name: tenant, in: query}]")
	for _, value := range []string{"null", "[]", "{}"} {
		got := results(t, files(atAPI+", fixed: {tenant: "+value+"}", document, "op {}"))
		rig.Equal(t, got, []string{unsent + `the fixed parameter "tenant" has no value`})
	}
}

func TestAValueDoesNotReachAnotherOperation(t *testing.T) {
	serve(t, echo)
	const document = `paths: {"/orders/{id}": {delete: {operationId: op}}, "/orders/all": {delete: {}}, "/orders/{id}:purge": {delete: {}}, ` +
		`"/orders/{id}?force": {delete: {}}, "/{kind}/{id}": {delete: {}}, "/orders/new": {get: {}}}`
	const another = unsent + "a value would make the path that of another operation, "
	for id, want := range map[string]string{
		"all":     another + "/orders/all",
		"ALL":     another + "/orders/all",
		"/all":    another + "/orders/all",
		"7:purge": another + "/orders/{id}:purge",
		"allen":   "DELETE /orders/allen",
		"new":     "DELETE /orders/new",
	} {
		rig.Equal(t, results(t, files(atAPI+", allow: op", document, `op {id: "`+id+`"}`)), []string{want})
	}
}

func TestServers(t *testing.T) {
	address := serve(t, echo)
	withVariables := `[{url: "http://{host}/{version}/", variables: {host: {default: "` + strings.TrimPrefix(address, "http://") + `"}, version: {default: v2}}}]`
	for name, c := range map[string]struct{ baseURL, servers, own, want string }{
		"with variables":            {"", withVariables, "[]", "GET /v2/p"},
		"the operation's own":       {"", withVariables, `[{url: "` + address + `/own"}]`, "GET /own/p"},
		"replaced by base_url":      {address + "/", withVariables, `[{url: "` + address + `/own"}]`, "GET /p"},
		"relative to a bare host":   {address, "[{url: /api/v3}]", "[]", "GET /api/v3/p"},
		"relative, and replaced":    {address + "/gateway?key=1", "[{url: /api/v3}]", "[]", "GET /gateway/p?key=1"},
		"a host that has no scheme": {address, "[{url: shop.example/v1}]", "[]", "GET /p"},
	} {
		t.Run(name, func(t *testing.T) {
			document := "servers: " + c.servers + ", " + operation("get", "/p", "servers: "+c.own)
			rig.Equal(t, results(t, files(`base_url: "`+c.baseURL+`"`, document, "op {}")), []string{c.want})
		})
	}
}
