//go:build unix

package layers_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A route is the way by which a setting's value gets into the spec.
type route string

const (
	written           route = "written out"
	variable          route = "a variable"
	notSecret         route = "a variable under not_secret"
	contextValue      route = "a context value"
	variableInContext route = "a variable in the context"
	maskedElsewhere   route = "a variable that another tool has in its env"
	maskedInContext   route = "a variable in the context that another tool has in its env"
	longSecret        route = "a secret"
	shortSecret       route = "a secret too short to mask"
)

// routes lists those that each class of setting can take. A variable in a
// "masked" or a "hidden" one is masked, unless it is under not_secret.
var routes = map[string][]route{
	"variable": {variable},
	"plain":    {written, variable},
	"context":  {written, variable, maskedElsewhere, contextValue, variableInContext, maskedInContext},
	"hidden":   {written, variable, notSecret},
	"masked":   {written, variable, notSecret, contextValue, variableInContext},
	"exempt":   {notSecret},
	"secret":   {longSecret, shortSecret},
}

var setting = regexp.MustCompile(`<(\w+)/(\w+)>`)

// A world is a kind of tool with a route for each of its settings.
type world struct {
	kind
	t      *testing.T
	routes map[string]route
	hosts  [2]string // of staging and of production
}

func (w *world) isSecret(name string) bool {
	return w.routes[name] == longSecret || w.routes[name] == shortSecret
}

// value returns that of a setting: stage is 0 before an edit and 1 after it.
func (w *world) value(name string, stage int) string {
	key := fmt.Sprint("pw~", stage)
	if w.routes[name] == longSecret {
		key += "~0123456789"
	}
	switch name {
	case "host":
		return w.hosts[stage]
	case "address":
		return "http://" + w.hosts[stage] + "/"
	case "login":
		return "http://ann:" + key + "@" + w.hosts[0] + "/db?key=" + key
	case "database":
		return "postgres://ann:pw~0@" + []string{"staging", "production"}[stage] + "/db"
	case "method":
		return []string{"POST", "PUT"}[stage]
	case "sandbox":
		return []string{"required", "off"}[stage]
	case "network":
		return []string{"false", "true"}[stage]
	}
	if w.isSecret(name) {
		return key
	}
	return name + []string{"-staging", "-production"}[stage]
}

// load writes the spec into dir, with one setting edited or none, and resolves it.
func (w *world) load(dir, edited string) *compositor.Plan {
	env := map[string]string{"HERE": dir}
	var exempt, context, masked []string
	placed := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(w.routes)) {
		env[name] = w.value(name, 0)
		if name == edited {
			env[name] = w.value(name, 1)
		}
		placed[name] = "${env." + name + "}"
		if w.routes[name] == maskedElsewhere || w.routes[name] == maskedInContext {
			masked = append(masked, fmt.Sprintf("%s: %q", name, placed[name]))
		}
		switch w.routes[name] {
		case written:
			placed[name] = env[name]
		case notSecret:
			exempt = append(exempt, name)
		case contextValue:
			context = append(context, fmt.Sprintf("%s: %q", name, env[name]))
			placed[name] = "${context." + name + "}"
		case variableInContext, maskedInContext:
			context = append(context, fmt.Sprintf("%s: %q", name, placed[name]))
			placed[name] = "${context." + name + "}"
		}
	}
	own := setting.ReplaceAllStringFunc(w.layers, func(match string) string { return placed[setting.FindStringSubmatch(match)[1]] })
	source := fmt.Sprintf(`
not_secret: [%s]
layers:
- type: history
- {type: context, config: {values: {%s}}}
- {type: tools, name: masking, config: {tools: [{name: masking, command: [sh], env: {%s}}]}}
- {type: policy, config: {rules: [{tools: %s, action: confirm}]}}`,
		strings.Join(exempt, ", "), strings.Join(context, ", "), strings.Join(masked, ", "), w.call.Calls[0].Name)
	for name, file := range rig.FS(source + rig.Model + own) {
		rig.Must(w.t, os.WriteFile(filepath.Join(dir, name), file.Data, 0o600))
	}
	loaded, err := spec.Load(filepath.Join(dir, "s.yaml"), spec.Env(func(name string) (string, bool) {
		value, ok := env[name]
		return value, ok
	}))
	rig.Must(w.t, err)
	plan, err := compositor.Resolve(loaded, registry)
	rig.Must(w.t, err)
	return plan
}

// suspend makes a run that ends with the kind's call waiting for its approval.
func (w *world) suspend(plan *compositor.Plan) *rig.Session {
	defer plan.Close()
	s := &rig.Session{T: w.t, Plan: plan}
	replies := []llmtest.Reply{w.call}
	if plan.Layer("inner") != nil {
		replies = []llmtest.Reply{rig.Call("inner", "task", "Go."), w.call}
	}
	result := s.Prompt("Go.", replies...)
	if len(result.Deferred) != 1 {
		w.t.Fatalf("want one call that waits, got %s", rig.Outcome(result))
	}
	return s
}

var echoedKey = regexp.MustCompile(`pw~\d|\[redacted\]`)

const refused = "refused as drift"

// approve approves the call that waits. It returns the results of all that then
// ran, without the secrets, or says that the approval was refused.
func (w *world) approve(plan *compositor.Plan, waiting *snapshot.Snapshot, id string) string {
	defer plan.Close()
	s := &rig.Session{T: w.t, Plan: plan, Snapshot: waiting}
	s.Request = runner.Request{Mode: runner.ModeResume, Answers: runner.Answers{Approvals: map[string]runner.Approval{id: {Approved: true}}}}
	_, err := s.Try(w.t.Context(), w.then...)
	var effects []string
	for _, event := range s.Events {
		if done, ok := event.Data.(*runner.ToolFinished); ok {
			effects = append(effects, echoedKey.ReplaceAllString(done.Content, "KEY"))
			rig.Equal(w.t, done.IsError, false)
		}
	}
	if err != nil && runner.AsError(err).Code == runner.CodeSpecDrift && len(effects) == 0 {
		return refused
	}
	if err != nil || s.Status != runner.Succeeded || len(effects) == 0 {
		w.t.Errorf("the run neither succeeded nor was refused as drift: %v, after %q", err, effects)
	}
	return strings.Join(effects, "\n")
}

// check approves one waiting call after each single edit.
func (w *world) check() {
	dir := filepath.Dir(filesBesideSpec().Write(w.t))
	s := w.suspend(w.load(dir, ""))
	waits := s.Deferred[0]
	shown := w.shown
	for name, route := range w.routes {
		if route == maskedElsewhere || route == maskedInContext {
			shown = strings.ReplaceAll(shown, w.value(name, 0), "…[redacted]…")
		}
	}
	rig.Match(w.t, []string{waits.Target}, shown)
	if strings.Contains(s.JSON(), "pw~") {
		w.t.Errorf("the snapshot has a secret: %s", s.JSON())
	}
	effect := w.approve(w.load(dir, ""), s.Snapshot, waits.ID)
	if effect == refused {
		w.t.Fatal("the approval was refused with no edit")
	}

	for name, route := range w.routes {
		want := refused
		if w.isSecret(name) {
			want = effect
		}
		if got := w.approve(w.load(dir, name), s.Snapshot, waits.ID); got != want {
			w.t.Errorf("after an edit of %s, which is %s:\n got %q\nwant %q", name, route, got, want)
		}
	}

	elsewhere := filepath.Dir(filesBesideSpec().Write(w.t))
	w.t.Chdir(filepath.Join(elsewhere, "root-production"))
	if got := w.approve(w.load(elsewhere, ""), s.Snapshot, waits.ID); got != effect {
		w.t.Errorf("with the same spec in another folder:\n got %q\nwant %q", got, effect)
	}
}

// An edit of any setting is drift. After a rotated secret or a move of the spec,
// the call runs with the effect that it would have had.
func TestAnApprovedCallHasItsEffectOrIsRefusedAsDrift(t *testing.T) {
	hosts := [2]string{serveEcho(t), serveEcho(t)}
	random := rand.New(rand.NewPCG(1, 2))
	for _, kind := range kinds {
		// Over the rounds, each setting takes each of its routes in a random order.
		rounds := 0
		orders := map[string][]route{}
		for _, match := range setting.FindAllStringSubmatch(kind.layers, -1) {
			order := slices.Clone(routes[match[2]])
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			orders[match[1]] = order
			rounds = max(rounds, len(order))
		}
		for round := range rounds {
			t.Run(fmt.Sprint(kind.name, "/", round), func(t *testing.T) {
				if kind.sandboxed {
					rig.NeedSandbox(t)
				}
				w := &world{kind: kind, t: t, routes: map[string]route{}, hosts: hosts}
				for name, order := range orders {
					w.routes[name] = order[round%len(order)]
				}
				w.check()
			})
		}
	}
}
