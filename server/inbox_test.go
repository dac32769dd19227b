package server

import (
	"testing"

	"github.com/compose/compose/internal/testkit/browser"
	"github.com/compose/compose/internal/testkit/thorough"
)

// twoNodeTests run on one node with SQLite, and on two with PostgreSQL.
var twoNodeTests = map[string]func(*desk){
	"tells the second of two who answered":       tellsWhoAnswered,
	"shows a message at once, and sends it once": sendsAMessageOnce,
	"shows an answer as it is written":           showsAnAnswerAsItComes,
}

// inboxTests run on SQLite, and in a thorough run also on PostgreSQL.
var inboxTests = map[string]func(*desk){
	"searches, counts and puts the urgent first": searchesAndCounts,
	"shows each person what they may answer":     showsWhatOneMayAnswer,
	"edits arguments in a form":                  editsArguments,
	"answers several together":                   answersTogether,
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
	t.Parallel()
	chromium := browser.Start(t)
	run := func(name string, newSite func(*testing.T) *site, test func(*desk)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(&desk{site: newSite(t), browser: chromium})
		})
	}
	onSQLite := func(t *testing.T) *site { return newSite(t, "") }

	for name, test := range pageTests {
		run("page/"+name, onSQLite, test)
	}
	for name, test := range inboxTests {
		run("sqlite/"+name, onSQLite, test)
		if thorough.On() {
			run("postgres/"+name, newClusterSite, test)
		}
	}
	for name, test := range twoNodeTests {
		run("sqlite/"+name, onSQLite, test)
		run("postgres/"+name, newClusterSite, test)
	}
}
