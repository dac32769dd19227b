package server

import (
	"context"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/browser"
	"github.com/compose/compose/internal/testkit/pgtest"
)

// inboxTests run on one node with SQLite, and on two with PostgreSQL.
var inboxTests = map[string]func(*desk){
	"searches, counts and puts the urgent first": searchesAndCounts,
	"shows each person what they may answer":     showsWhatOneMayAnswer,
	"edits arguments in a form":                  editsArguments,
	"answers several together":                   answersTogether,
	"tells the second of two who answered":       tellsWhoAnswered,
	"keeps an answer from a later wait":          refusesAnAnswerToAnEarlierWait,
	"sends a form as it was filled in":           sendsWhatWasTyped,
	"loses nothing that was typed":               keepsWhatWasTyped,
	"knows its own answer after a lost reply":    recoversFromALostReply,
	"sends no answer by itself":                  neverResendsByItself,
	"keeps an answer that was blocked":           keepsABlockedAnswer,
	"claims nothing at a frozen server":          admitsAFrozenServer,
	"says why a call is over":                    saysWhyACallIsOver,
	"answers while a tool runs":                  answersDuringARun,
	"asks yes or no of an uncertain call":        asksOfAnUncertainCall,
	"streams in one tab of many":                 sharesOneStream,
	"shows a message at once, and sends it once": sendsAMessageOnce,
	"shows an answer as it is written":           showsAnAnswerAsItComes,
	"follows a run through a sub-agent":          followsARun,
	"cancels, continues and deletes":             controlsASession,
	"starts a session and chats":                 startsAndChats,
	"follows a flow to its end":                  followsAFlow,
}

// pageTests do not depend on the store.
var pageTests = map[string]func(*desk){
	"every page is fit to look at when empty": emptyPagesLookRight,
	"every page is fit to look at when full":  fullPagesLookRight,
	"a flow of 1,000 items can be read":       wideFlowsLookRight,
	"shows hostile text as text":              hostileTextStaysText,
	"draws any text in proportion":            costlyTextsStayCheap,
	"shows hidden characters":                 hiddenCharactersAreShown,
	"answers after the spec changed":          answersOverDrift,
	"works on a store with no mailbox":        answersWithNoMailbox,
	"answers the calls of tenants":            answersForTenants,
	"needs no token behind a proxy":           trustsAProxy,
	"warns of a file that cannot be read":     warnsOfFiles,
	"leads from a wrong address":              explainsWrongAddresses,
}

func TestInbox(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	chromium := browser.Start(t)
	onSQLite := func(*testing.T) string { return "" }

	t.Run("page", func(t *testing.T) { atDesks(chromium, t, onSQLite, pageTests) })
	t.Run("sqlite", func(t *testing.T) { atDesks(chromium, t, onSQLite, inboxTests) })
	t.Run("postgres", func(t *testing.T) {
		server := pgtest.Start(t)
		atDesks(chromium, t, func(t *testing.T) string { return server.Database(t) + "&pool_max_conns=3" }, inboxTests)
	})
}

// atDesks runs several tests at once, whatever the number of cores: they mostly wait for a page's next poll.
func atDesks(chromium context.Context, t *testing.T, database func(*testing.T) string, tests map[string]func(*desk)) {
	var running sync.WaitGroup
	places := make(chan struct{}, 5)
	for name, test := range tests {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			t.Run(name, func(t *testing.T) { test(&desk{site: newSite(t, database(t)), browser: chromium}) })
		})
	}
	running.Wait()
}
