package fake

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/bench/internal/work"
)

func TestAChatThatLeavesSomethingOutIsRefused(t *testing.T) {
	user := func(c work.Chat) string { return fmt.Sprintf(`{"role":"user","content":%q}`, c.Prompt()) }
	turn := func(number int) string {
		c := work.Chat{Number: number}
		return user(c) + fmt.Sprintf(`,{"role":"assistant","content":%q},`, c.Answer())
	}
	for name, test := range map[string]struct{ messages, want string }{
		"all messages":          {turn(1) + turn(2) + user(work.Chat{Number: 3, Whole: true}), ""},
		"compacted":             {turn(2) + user(work.Chat{Number: 3}), ""},
		"an early turn missing": {turn(2) + user(work.Chat{Number: 3, Whole: true}), "2 prompts and 1 answers"},
		"the last turn missing": {turn(1) + user(work.Chat{Number: 3}), "lacks the previous answer"},
		"a photo missing":       {user(work.Chat{Number: 1, Photos: 1}), "0 photos"},
		"a photo made smaller":  {`"data:image/png;base64,AAAA",` + user(work.Chat{Number: 1, Photos: 1}), "1 photos in"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := checkChat([]byte(test.messages))
			if (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
				t.Errorf("got %v, want %q", err, test.want)
			}
		})
	}
}
