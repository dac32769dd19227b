package credential_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/credential"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const (
	byFunc = "{type: credential, config: {func: vault}}"
	// show prints the start of its token, which is too short to be masked, and then all of it.
	show = `{type: tools, ` + bound + `, config: {tools: [{name: refund, env: {T: "${credential}"},
  command: [sh, -c, 'printf "%.7s %s" "$T" "$T"']}]}}`
	stdio   = `{type: mcp, ` + bound + `, config: {command: ["${env.SELF}"], env: {MCP_TOKEN: "${credential}"}}}`
	regions = `{type: context, config: {values: {region: "${inputs.region}"}}}`
	inputs  = "inputs: {region: {type: string, default: eu}}\n"
)

func vault(get func(context.Context, credential.Request) (credential.Token, error)) compositor.Type {
	return credential.Type(credential.Func("vault", get))
}

// counting gives secrets that start with their number, and last for so long. Zero leaves that open.
func counting(lifetime time.Duration) compositor.Type {
	var count atomic.Int64
	return vault(func(context.Context, credential.Request) (credential.Token, error) {
		token := credential.Token{Secret: fmt.Sprintf("%04d-is-a-secret", count.Add(1))}
		if lifetime > 0 {
			token.Expires = time.Now().Add(lifetime)
		}
		return token, nil
	})
}

// numberFor enters a plan for a tenant, and returns the number of its secret.
func numberFor(t *testing.T, plan *compositor.Plan, tenant string) string {
	t.Helper()
	entered, err := plan.Enter(t.Context(), &compositor.Scope{Tenant: tenant}, func(*compositor.Layer) compositor.State { return compositor.State{} })
	rig.Must(t, err)
	secret, err := entered.Instance(plan.Layer("credential")).Value.(auth.Credential).Secret(t.Context(), "")
	rig.Must(t, errors.Join(err, entered.Exit(t.Context())))
	return secret[:4]
}

func TestASecretIsKeptForItsTime(t *testing.T) {
	for name, c := range map[string]struct {
		ttl           string
		lifetime, end time.Duration
	}{
		"by default":               {"", 0, 5 * time.Minute},
		"for the ttl":              {", ttl: 2h", 0, 2 * time.Hour},
		"until before its expiry":  {"", time.Hour, 59 * time.Minute},
		"for a shorter ttl":        {", ttl: 1m", time.Hour, time.Minute},
		"not beyond a near expiry": {", ttl: 1h", 100 * time.Second, 90 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				plan := rig.Plan(t, specOf("{type: credential, config: {func: vault"+c.ttl+"}}")+rig.Model, counting(c.lifetime))
				var got []string
				for _, wait := range []time.Duration{0, c.end - time.Second, time.Second} {
					time.Sleep(wait)
					got = append(got, numberFor(t, plan, ""))
				}
				rig.Equal(t, got, []string{"0001", "0001", "0002"})
			})
		})
	}
}

func TestTheSecretThatWasUnusedLongestIsForgotten(t *testing.T) {
	plan := rig.Plan(t, specOf(byFunc)+rig.Model, counting(time.Hour))
	for i := range 1001 {
		numberFor(t, plan, fmt.Sprint(i))
	}
	rig.Equal(t, []string{numberFor(t, plan, "1"), numberFor(t, plan, "0")}, []string{"0002", "1002"})
}

func TestEachTenantAndContextHasItsOwnSecret(t *testing.T) {
	const layer = `{type: credential, config: {env: {R: "${context.region}"}, command: [sh, -c, 'echo "$COMPOSE_TENANT-$R-secret"']}}`
	plan := rig.Files{"main.yaml": specOf(regions, layer, show) + rig.Model + inputs}.Plan(t)
	for _, who := range []string{"acme-eu", "acme-us", "bolt-eu", "acme-eu"} {
		tenant, region, _ := strings.Cut(who, "-")
		s := &rig.Session{T: t, Plan: plan, Request: runner.Request{Durability: runner.Durability{Tenant: tenant}, Inputs: map[string]any{"region": region}}}
		rig.Match(t, s.Use(refund), who+" [redacted]")
	}
}

func TestACommandThatGivesNoSecretIsNotQuoted(t *testing.T) {
	for script, want := range map[string]string{
		"echo half-a-secret; echo half-a-secret >&2; exit 3": "its command failed (exit status 3); run it yourself to see why",
		"true":                  "it is empty",
		"echo a; echo b":        "it has more than one line, or a control character",
		"yes | head -c 9999999": "it is longer than 16 KiB",
	} {
		s := start(t, "{type: credential, config: {command: [sh, -c, '"+script+"']}}", show)
		rig.Match(t, s.Use(refund), `error: the credential "credential" could not be fetched: `+want)
	}
}

func TestAFunctionThatPanicsOrHangsKeepsTheApproval(t *testing.T) {
	for want, get := range map[string]func(context.Context){
		"…boom…":               func(context.Context) { panic("boom") },
		"no answer within 30s": func(ctx context.Context) { <-ctx.Done() },
	} {
		synctest.Test(t, func(t *testing.T) {
			source := specOf(byFunc, "type: history", strings.Replace(show, "name: refund", "name: refund, confirm: true", 1)) + rig.Model
			s := rig.Start(t, source, vault(func(ctx context.Context, _ credential.Request) (credential.Token, error) {
				get(ctx)
				return credential.Token{}, ctx.Err()
			}))
			s.Prompt("Go", refund)
			result := s.Resume("approvals: {c1: true}")
			rig.Match(t, []string{rig.Outcome(result)}, "layer_error: …could not be fetched: "+want+" [c1 refund approval]")
		})
	}
}

func TestAShortSecretGetsAWarning(t *testing.T) {
	s := start(t, "{type: credential, config: {command: [echo, abc]}}", show)
	s.Use(refund)
	rig.Match(t, s.Warnings(), "…shorter than 8 characters, so it is not masked")
}

func TestAProgramIsRestartedOnlyForANewSecret(t *testing.T) {
	s := rig.Start(t, specOf(byFunc, stdio)+rig.Model, counting(time.Hour))
	first := s.Use(refund)[0]
	rig.Match(t, []string{first}, "0001 [redacted] …")
	rig.Match(t, s.Use(refund), first)

	s = rig.Start(t, specOf("{type: credential, config: {func: vault, ttl: 0}}", stdio)+rig.Model, counting(0))
	rig.Match(t, s.Use(refund, refund), "0002 [redacted] …", "0003 [redacted] …")
}

func TestEachTenantHasItsOwnMCPServer(t *testing.T) {
	plan := rig.Plan(t, specOf(`{type: mcp, config: {command: ["${env.SELF}"], env: {MCP_TOKEN: same}}}`)+rig.Model)
	processes := map[string]bool{}
	for _, tenant := range []string{"", "acme", "globex", "acme"} {
		s := &rig.Session{T: t, Plan: plan, Request: runner.Request{Durability: runner.Durability{Tenant: tenant}}}
		processes[s.Use(refund)[0]] = true
	}
	rig.Equal(t, len(processes), 3)
}

func TestALaterRunMasksASecretThatItDidNotFetch(t *testing.T) {
	const tools = `{type: tools, ` + bound + `, config: {tools: [
  {name: refund, env: {T: "${credential}"}, command: [sh, -c, 'echo "$T" >> seen']}, {name: look, command: [cat, seen]}]}}`
	source := specOf("{type: credential, config: {func: vault, ttl: 0}}", tools) + rig.Model
	s := &rig.Session{T: t, Plan: rig.Files{"main.yaml": source}.Plan(t, counting(0))}
	s.Use(refund, refund)
	rig.Match(t, s.Use(llmtest.Call("look", "{}")), "[redacted]\n[redacted]")
}

func TestARunMasksItsOwnSecretsAfterManyNewerOnes(t *testing.T) {
	const tools = `{type: tools, ` + bound + `, config: {tools: [
  {name: refund, env: {T: "${credential}"}, command: [sh, -c, 'echo "$T" >> seen']}, {name: look, command: [head, -n, "1", seen]}]}}`
	turns := append(slices.Repeat([]string{rig.Calls("refund")}, 20), rig.Calls("look"))
	source := "limits: {max_turns: 30}\n" + rig.Spec([]string{"{type: credential, config: {func: vault, ttl: 0}}", tools}, turns...)
	result, err := runner.Run(t.Context(), rig.Files{"main.yaml": source}.Plan(t, counting(0)), runner.Request{Prompt: "Go"})
	rig.Must(t, err)
	messages := result.Snapshot.Messages
	rig.Match(t, rig.Lines(messages[len(messages)-2:len(messages)-1]), "…[redacted]…")
}
