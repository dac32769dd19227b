package terminal

import (
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
)

// A stroke is keys that arrive together, after a pause.
type stroke struct {
	pause time.Duration
	keys  string
}

// answersTo asks for approvals one after another while the strokes come, and
// returns the answers that they gave.
func answersTo(t *testing.T, strokes ...stroke) (answers []bool) {
	synctest.Test(t, func(t *testing.T) {
		keys := make(chan []byte, len(strokes))
		go func() {
			defer close(keys)
			for _, s := range strokes {
				time.Sleep(s.pause)
				keys <- []byte(s.keys)
			}
			time.Sleep(time.Minute)
		}()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		k := &keyboard{ctx: ctx, keys: keys, out: io.Discard}
		for {
			said, err := k.confirm("Run it?", map[string]reply{"always": replyAlways})
			if err != nil {
				break
			}
			answers = append(answers, said != replyNo)
		}
		time.Sleep(time.Hour) // for the typist to finish
	})
	return answers
}

func TestOnlyTheWordYesAfterThePromptApproves(t *testing.T) {
	const later = 2 * time.Second
	held := []stroke{{later, "yes\r"}, {660 * time.Millisecond, "\r"}}
	for range 200 {
		held = append(held, stroke{30 * time.Millisecond, "\r"})
	}
	for name, test := range map[string]struct {
		strokes []stroke
		want    []bool
	}{
		"yes":                      {[]stroke{{later, "yes\r"}}, []bool{true}},
		"corrected, in capitals":   {[]stroke{{later, "YEZ\x7fS\r"}}, []bool{true}},
		"no, then yes":             {[]stroke{{later, "n\r"}, {later, "yes\r"}}, []bool{false, true}},
		"edit, if not offered":     {[]stroke{{later, "edit\r"}}, nil},
		"a letter":                 {[]stroke{{later, "y"}, {later, "\r"}}, nil},
		"Enter":                    {[]stroke{{later, "\r"}, {later, "\r"}}, nil},
		"yes without Enter":        {[]stroke{{later, "yes"}}, nil},
		"typed ahead":              {[]stroke{{0, "yes\r"}}, nil},
		"typed ahead, Enter later": {[]stroke{{0, "yes"}, {later, "\r"}}, nil},
		"typed ahead, then yes":    {[]stroke{{0, "actually stop"}, {later, "yes\r"}}, []bool{true}},
		"the end of a sentence":    {[]stroke{{0, "I never said"}, {later, " yes\r"}}, nil},
		"one yes for each form":    {[]stroke{{later, "yes\ryes\r"}, {100 * time.Millisecond, "yes\r"}}, []bool{true}},
		"a held Enter":             {held, []bool{true}},
		"a paste":                  {[]stroke{{later, "\x1b[200~yes\ryes\r\x1b[201~"}}, nil},
		"a paste, then Enter":      {[]stroke{{later, "\x1b[200~yes\x1b[201~"}, {later, "\r"}}, nil},
		"half of it pasted":        {[]stroke{{later, "y\x1b[2"}, {0, "00~es\x1b[20"}, {0, "1~\r"}}, nil},
		"a paste, then yes":        {[]stroke{{later, "\x1b[200~no\x1b[201~\r"}, {later, "yes\r"}}, []bool{true}},
		"an unmarked paste":        {[]stroke{{later, "Is it so?\ryes\r"}}, nil},
		"Ctrl-C before the prompt": {[]stroke{{0, "\x03"}, {later, "yes\r"}}, nil},
		"Ctrl-C at the prompt":     {[]stroke{{later, "yes\x03"}, {later, "yes\r"}}, nil},
	} {
		t.Run(name, func(t *testing.T) { rig.Equal(t, answersTo(t, test.strokes...), test.want) })
	}
}

func TestTypingThatBeganBeforeTheFormNeverAnswersIt(t *testing.T) {
	words := []string{"yes", "yes\r", "y", "no\r", "\r", " ", "\t", "\x1b[D", "\x7f", "\x15", "stop", "はい", "\x1b[200~yes\r\x1b[201~"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var typed strings.Builder
		for range 1 + random.IntN(20) {
			typed.WriteString(words[random.IntN(len(words))])
		}
		var strokes []stroke
		var pause time.Duration
		for rest := typed.String(); rest != ""; {
			n := 1 + random.IntN(min(len(rest), 6))
			strokes = append(strokes, stroke{pause, rest[:n]})
			rest = rest[n:]
			pause = time.Duration(random.Int64N(int64(time.Second)))
		}
		if got := answersTo(t, strokes...); got != nil {
			t.Fatalf("seed %d: %q answered %v", seed, &typed, got)
		}
		strokes = append(strokes, stroke{2 * time.Second, "yes\r"})
		if got := answersTo(t, strokes...); len(got) != 1 || !got[0] {
			t.Fatalf("seed %d: a deliberate yes after %q answered %v", seed, &typed, got)
		}
	}
}
