package credential_test

import (
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const (
	refunded  = "refunded with [redacted]"
	byRefresh = ", refresh_token_env: REFRESH_TOKEN"
)

var refund = llmtest.Call("refund", "{}")

func TestATokenIsFetchedWhenNeededAndSharedByCalls(t *testing.T) {
	shop := newShop(t)
	s := start(t, shop.credential(", scopes: [read, write]"), shop.tools(""))
	s.Prompt("Hi", llmtest.Say("Hello"))
	rig.Equal(t, shop.counts(), "0 tokens, 0 refusals, 0 refunds")

	atOnce := refund.And("refund", `{"n":1}`).And("refund", `{"n":2}`)
	rig.Match(t, s.Use(atOnce), refunded, refunded, refunded)
	shop.expire()
	rig.Match(t, s.Use(atOnce), refunded, refunded, refunded)
	rig.Match(t, []string{shop.counts()}, "2 tokens, … refusals, 6 refunds")
	rig.Equal(t, shop.grants[0], "client_credentials read write")
}

func TestAnExpiredTokenIsNotSent(t *testing.T) {
	shop := newShop(t)
	shop.lifetime = -1
	s := start(t, shop.credential(""), shop.tools(""))
	s.Use(refund, refund)
	rig.Equal(t, shop.counts(), "2 tokens, 0 refusals, 2 refunds")
}

func TestAClientNamesItselfInTheFormIfTheServerWantsThat(t *testing.T) {
	shop := newShop(t)
	shop.wantsForm = true
	shop.lifetime = -1
	s := start(t, shop.credential(byRefresh), shop.tools(""))
	rig.Match(t, s.Use(refund, refund), refunded, refunded)
	rig.Equal(t, shop.attempts, 3)
}

func TestARotatedRefreshTokenServesAllTenantsAndPlans(t *testing.T) {
	shop := newShop(t)
	source := rig.Spec([]string{shop.credential(byRefresh), shop.tools("")}, rig.Calls("refund"))
	var runs sync.WaitGroup
	for range 2 {
		plan := rig.Plan(t, source)
		for _, tenant := range []string{"", "acme", "globex"} {
			runs.Go(func() {
				_, err := runner.Run(t.Context(), plan, runner.Request{Prompt: "Go", Durability: runner.Durability{Tenant: tenant}})
				rig.Equal(t, err, nil)
			})
		}
	}
	runs.Wait()
	rig.Equal(t, shop.counts(), "6 tokens, 0 refusals, 6 refunds")
}

func TestARefusedGrantIsExplainedAndSentOnce(t *testing.T) {
	shop := newShop(t)
	shop.refresh = "another"
	s := start(t, shop.credential(byRefresh), shop.tools(""))
	rig.Match(t, s.Use(refund), `error: the credential "credential" could not be fetched: 127.0.0.1:… answered HTTP 400: `+
		"invalid_grant: got [redacted]; the refresh token in REFRESH_TOKEN may have expired…")
	rig.Equal(t, shop.attempts, 1)
}

func TestARequestIsSentOnlyOnceMore(t *testing.T) {
	shop := newShop(t)
	shop.takesNone = true
	s := start(t, shop.credential(""), shop.tools(""))
	rig.Match(t, s.Use(refund), "error: the credential was refused, also once it was renewed: HTTP 401 Unauthorized: bad token [redacted]")
	rig.Equal(t, shop.counts(), "2 tokens, 2 refusals, 0 refunds")
}

func TestAWriteIsNotRepeatedForA401AfterItsRedirect(t *testing.T) {
	shop := newShop(t)
	s := start(t, shop.credential(""), `{type: tools, `+bound+`, config: {tools: [{name: refund, http: {url: "`+shop.URL+`/refund-and-expire"}}]}}`)
	rig.Match(t, s.Use(refund), "error: HTTP 401…")
	rig.Equal(t, shop.counts(), "1 tokens, 1 refusals, 1 refunds")
}

func TestACredentialInAHeaderIsNoBearerToken(t *testing.T) {
	shop := newShop(t)
	const headers = `headers: {X-Api-Key: "${credential}"}`
	for _, layer := range []string{
		`{type: tools, ` + bound + `, config: {tools: [{name: refund, http: {url: "` + shop.URL + `/refund", ` + headers + `}}]}}`,
		`{type: mcp, ` + bound + `, config: {url: "` + shop.URL + `/mcp", ` + headers + `}}`,
	} {
		rig.Match(t, start(t, shop.credential(""), layer).Use(refund), refunded) // the shop joins both headers
	}
}
