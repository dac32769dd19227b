package server

import (
	"net/http"
	"strings"
	"testing"
)

func TestAUsualMistakeInAURLGetsItsFix(t *testing.T) {
	s := new(Server)
	s.mux = s.newMux(map[string]route{"POST /v1/chat/completions": nil, "POST /mcp": nil})
	for path, want := range map[string]string{
		"/chat/completions": "put /v1 before this path",
		"/v1/responses":     "use chat completions",
		"/mcp/":             "leave out the slash",
		"/other/":           "/openapi.json lists them",
	} {
		r, err := http.NewRequestWithContext(t.Context(), http.MethodPost, path, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := s.refuseRoute(nil, r); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}
