package files_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

const (
	key     = "q7Xw2LmP9vRt4Zc8/Hn3Bd6Ks+1Yf5Gj0UaE8oVi"
	pem     = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC\nZz9=\n-----END KEY-----"
	accents = "pâté-en-croûte-1789"
)

// openWithSecrets is [open] for a spec that has the three secrets above.
func openWithSecrets(t *testing.T, files map[string]string) (s *rig.Session, dir string) {
	t.Setenv("KEY", key)
	t.Setenv("PEM", pem)
	t.Setenv("ACCENTS", accents)
	dir = rig.Folder(t, files)
	return rig.StartIn(t, t.TempDir(), fmt.Sprintf("- {type: workspace, config: {root: %q}}", dir), "- type: files",
		`- {type: tools, config: {tools: [{name: t, command: [go], env: {A: "${env.KEY}", B: "${env.PEM}", C: "${env.ACCENTS}"}}]}}`), dir
}

func TestLinesAreMaskedAndKeepTheirNumbers(t *testing.T) {
	const content = "before\nkey: " + pem + " # old\nafter\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
	rig.Must(t, err)
	for name, saved := range map[string]string{
		"LF": content, "CRLF": strings.ReplaceAll(content, "\n", "\r\n"), "CR": strings.ReplaceAll(content, "\n", "\r"), "UTF-16": wide,
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := openWithSecrets(t, map[string]string{"a": saved})
			expect(t, s.Use(read("a"), read("a", "start_line", 4, "end_line", 4), call("file_grep", "pattern", "after")),
				"1\tbefore\n2\tkey: [redacted]\n3\t[redacted]\n4\t[redacted]\n5\t[redacted] # old\n6\tafter", "4\t[redacted]", "a:6:after")
		})
	}
}

func TestNoCutOfALineLeavesAPartOfASecret(t *testing.T) {
	dots := func(n int) string { return strings.Repeat(".", n) }
	s, _ := openWithSecrets(t, map[string]string{
		"excerpt end":   "name" + dots(376) + key + dots(500),
		"excerpt start": dots(500) + key + dots(80) + "name" + dots(500),
		"result end":    dots(18<<10-120) + key + dots(500),
		"piece end":     dots(8<<10-20) + key,
		"line end":      dots(1<<20-24) + "name" + key,
		"Windows-1252":  "name" + dots(380) + "p\xe2t\xe9-en-cro\xfbte-1789" + dots(500),
	})
	for _, got := range s.Use(call("file_grep", "pattern", "name"), read("result end"), read("piece end")) {
		for _, part := range []string{key[:10], key[30:], accents[:10]} {
			if strings.Contains(got, part) || !strings.Contains(got, "[redacted]") {
				t.Errorf("want masks, and not %q, in %q", part, strings.ReplaceAll(got, "..", ""))
			}
		}
	}
}

func TestARightGuessAtASecretGetsTheAnswerOfAWrongOne(t *testing.T) {
	s, dir := openWithSecrets(t, map[string]string{"a": "key=" + key + "\n", "named-" + strings.ReplaceAll(key, "/", "%2F"): ""})
	guess := func(start string) []llmtest.Reply {
		return []llmtest.Reply{
			call("file_grep", "pattern", "key="+start),
			call("file_glob", "pattern", "named-"+start+"*"),
			call("file_edit", "path", "a", "old_text", "key="+start, "new_text", "key= "+start),
			call("file_edit", "path", "a", "old_text", start, "new_text", ""),
		}
	}
	rig.Equal(t, s.Use(guess(key[:3])...), s.Use(guess("abc")...))
	rig.Equal(t, rig.Read(dir, "a"), "key="+key+"\n")
}

func TestAChangeOfAFileKeepsItsSecrets(t *testing.T) {
	long := "first line\n" + strings.Repeat(".", 1970) + key
	s, dir := openWithSecrets(t, map[string]string{"a": pem + "\nkey=" + key + "\nport=9\n", "long": long, "plain": "text"})
	expect(t, s.Use(
		call("file_edit", "path", "a", "old_text", "9", "new_text", "80"),
		call("file_edit", "path", "a", "old_text", "key=", "new_text", "token="),
		call("file_edit", "path", "a", "old_text", "token=[redacted]", "new_text", "key=[redacted]"),
		call("file_write", "path", "a", "content", "token=[redacted]\nport=81\n"),
		call("file_write", "path", "plain", "content", "[redacted]"),
		call("file_edit", "path", "long", "old_text", "first  line\nmore", "new_text", ""),
	),
		"Changed a at line 6.",
		"Changed a at line 5.",
		"error: a was not changed: old_text is not in it; [redacted] stands for a secret, which cannot be edited…",
		"error: a was not changed: it holds a secret, which is shown as [redacted] and would be lost…",
		"Wrote 10 bytes to plain.",
		"error: long was not changed: …the file has:\nfirst line\n….[redacted]",
	)
	rig.Equal(t, rig.Read(dir, "a"), pem+"\ntoken="+key+"\nport=80\n")
}
