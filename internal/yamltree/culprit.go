package yamltree

import (
	"regexp"
	"strings"

	"github.com/compose/compose/internal/lazy"
)

// A slip is a way in which people write text that YAML takes for its own syntax.
type slip struct {
	// wording finds the messages of yaml.v3 that the slip can cause.
	wording string
	// pattern is matched against a line whose quoted texts are blanked. Its group is at fault.
	pattern string
	// message has the group's text in place of a %s.
	message string
}

// Parts of slips.
const (
	anywhere   = `did not find expected|not allowed in this context`
	inBrackets = `expected ',' or|expected node content`
	blockValue = `^(?:[ -]*[\w.-]+:| *-) +`
	flowValue  = `(?:[\[,] *|: +)`
	quoteAll   = "put the whole value in quotes"
)

var slips = []slip{
	{anywhere, `'_*(')\w`, "an apostrophe ends this text in single quotes; write it twice, or use double quotes"},
	{inBrackets, `(?:"_*"|'_*') +(["']|[\w-]+: )`, "a comma is missing here"},
	{anywhere, `(?:"_*"|'_*') *([^\s,:\]}#])`, "text follows the closing quote; put the whole value in quotes of the other kind"},
	{anywhere, blockValue + `(?:(\[)[^\[\]{}]*\]|(\{)[^\[\]{}]*\}) *[^\s,:\]}#]`,
		`YAML takes a value that starts with "%s" for a list or a mapping, and text follows its end; ` + quoteAll},
	{`comment or line break`, blockValue + `([|>])`, `after "%s" the text starts on the next line; move it there, or ` + quoteAll},
	{anywhere, `^[ -]*[\w.-]+: +([-?](?: |$)|[,\]}])`, `a value cannot start with "%s"; ` + quoteAll},
	{`mapping values`, `: +[^\s:][^:]*(:) *$`, `a value cannot end with "%s"; ` + quoteAll},
	{`cannot start any token`, `(?:\[|[\[{].*?[,:]) *([|>])`, `inside brackets a value cannot start with "%s"; ` + quoteAll},
	{inBrackets, flowValue + `(!|[-?] )`, `inside brackets a value cannot start with "%s"; ` + quoteAll},
	{inBrackets, `[\[{,] *(,)`, "no value stands before this comma"},
	{inBrackets, `[^\s"'\[\]{},:-] *([\[{])`, `inside brackets YAML takes this "%s" for its own syntax; ` + quoteAll},
	{inBrackets, `: +[^\s"'\[\]{},][^\[\]{},]*?(:) `,
		`inside brackets YAML takes this "%s" for the end of a key; ` + quoteAll + ", or add the comma that is missing"},
	{inBrackets, `[\[{][^\]}]* (#)\S.*[\]}]`, `this "%s" starts a comment, which hides the closing bracket; ` + quoteAll},
	{`expected key|expected '-'`, blockValue + `[\[{][^\[\]{}]*[\]}] *([\]}])`, `this "%s" closes nothing`},
}

// quotedValue matches a text in quotes where a value or a key can start, or a comment.
var quotedValue = lazy.Regexp(`(?:^|[,\[{]|[:-] )\s*("(?:\\.|[^"\\])*"|'(?:''|[^'])*')|\s(#\s.*)`)

// blankQuoted replaces each byte inside quotes with an underscore, and cuts a comment off.
func blankQuoted(line string) string {
	blanked := []byte(line)
	for _, match := range quotedValue().FindAllStringSubmatchIndex(line, -1) {
		if match[2] < 0 {
			return string(blanked[:match[0]])
		}
		for i := match[2] + 1; i < match[3]-1; i++ {
			blanked[i] = '_'
		}
	}
	return string(blanked)
}

// culprit finds the character of a line that explains yaml.v3's message. It returns its
// offset and what to do about it, or -1. Errors are rare, so no pattern is compiled ahead.
func culprit(line, message string) (offset int, explanation string) {
	blanked := blankQuoted(strings.TrimRight(line, "\r\n"))
	for _, s := range slips {
		match := regexp.MustCompile(s.pattern).FindStringSubmatchIndex(blanked)
		if match == nil || !regexp.MustCompile(s.wording).MatchString(message) {
			continue
		}
		group := match[2:]
		for group[0] < 0 {
			group = group[2:]
		}
		return group[0], strings.Replace(s.message, "%s", strings.TrimSpace(line[group[0]:group[1]]), 1)
	}
	return -1, ""
}
