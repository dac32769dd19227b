package server

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

func TestAClientReadsOnlyTheRefusalsOfPrepare(t *testing.T) {
	for name, test := range map[string]struct {
		err    error
		status int
		text   string
	}{
		"a refusal":         {runner.Errorf(runner.CodeInvalidRequest, "no such user"), 400, "no such user"},
		"a ban":             {runner.Errorf(llm.CodeAuth, "this account is closed"), 403, "this account is closed"},
		"a failure":         {errors.New("the table users is missing"), 500, "the table users"},
		"a model's failure": {&llm.Error{Code: llm.CodeAuth, Message: "our key is wrong"}, 500, "our key"},
		"no plan":           {nil, 500, "returned no plan"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newSite(t, "").start(func(config *settings) {
				config.Worker.Specs = nil // or the search for their schedules would log the error
				config.Worker.Prepare = func(context.Context, session.Run) (worker.Setup, error) { return worker.Setup{}, test.err }
			})
			shown := strings.Contains(c.post("/v1/runs", hello).want(test.status).body, test.text)
			logged := strings.Contains(c.log.String(), test.text)
			if isRefusal := test.status < 500; shown != isRefusal || logged == isRefusal {
				t.Errorf("the text is shown: %v, and logged: %v", shown, logged)
			}
		})
	}
}
