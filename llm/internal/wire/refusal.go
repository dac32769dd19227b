package wire

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// mostGuesses bounds the guesses for one refusal.
const mostGuesses = 8

// A remedy is a change to the request that may get it past a provider's refusal. Its words name
// the change, and go into the key of an [llm.Adaptation]. Its message describes the change for a
// person.
type remedy struct {
	words   []string
	message string
}

func fix(message string, words ...string) remedy { return remedy{words, message} }

// together returns one remedy that does what all of them do.
func together(remedies []remedy) remedy {
	var all remedy
	var messages []string
	for _, r := range remedies {
		all.words = append(all.words, r.words...)
		messages = append(messages, r.message)
	}
	all.message = strings.Join(messages, ", and ")
	return all
}

// A diagnosis sets a refusal against the request that it answers.
//
// Providers word their refusals in many ways, so the patterns here are loose
// and look only for a subject. That is safe for two reasons: a remedy is
// offered only if it changes this request, and the model layer takes it back
// if the same refusal comes again.
type diagnosis struct {
	*conversation
	failure *llm.Error
	req     *llm.Request
	body    *Body
	words   string // the refusal's param, code and message, in lower case

	bare    llm.Request // req without its files, which are costly to encode
	bareSum string

	named   []remedy
	firsts  []remedy // the best of named for each subject
	guesses []remedy
}

// diagnose completes the remedies of err, if it is a refusal.
func (c *conversation) diagnose(err error, req *llm.Request, body *Body) error {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok || failure.Remedies == nil {
		return err
	}
	said := text.Head(failure.Remedies.RefusalKey, 8<<10)
	d := &diagnosis{conversation: c, failure: failure, req: req, body: body, words: telling(said, c.variant.Model)}
	d.examine()

	remedies := &llm.Remedies{RefusalKey: fingerprint(said), Advice: d.advice()}
	remedies.Named = d.adaptations(d.named)
	remedies.Guesses = d.adaptations(d.guesses)
	failure.Remedies = remedies
	failure.NotAboutMessages = d.unrelated()
	return err
}

func (d *diagnosis) examine() {
	switch {
	case d.filtered():
		d.guessFiltered()
		return
	case d.failure.Code == llm.CodeContextOverflow:
		d.nameBulk()
		return
	case d.failure.Status == http.StatusInternalServerError:
		// A server's own error may pass, so what it names is only a guess.
		if d.says(takesNone) || d.says(damaged) {
			d.nameFiles()
		}
		d.guesses = d.named
		d.named = nil
		return
	}

	d.nameAPI()
	d.nameSettings()
	d.nameChoice()
	d.nameFormat()
	d.nameReplay()
	d.nameReasoning()
	d.nameCap()
	d.nameNullContent()
	d.nameFiles()
	d.nameSchemas()
	d.nameRoles()
	d.nameMessages()
	if len(d.firsts) > 1 {
		d.named = append(d.named, together(d.firsts))
	}
	if d.failure.Status != http.StatusNotFound && d.beyondMending() == "" {
		d.guess()
	}
}

// filtered reports whether a filter stopped the request. Many hosts have no
// code for that.
func (d *diagnosis) filtered() bool {
	return d.failure.Code == llm.CodeContentFilter || isFiltered(d.words) && d.beyondMending() == ""
}

// telling prepares a refusal's text for the patterns that look for its subject. It puts it in
// lower case, and takes out what could match by accident: the model's name, the general error
// type and URLs. Of a URL it keeps only /v1/responses, since a refusal may be pointing to that
// API.
func telling(refusal, model string) string {
	words := strings.ToLower(refusal)
	if len(model) > 3 {
		words = strings.ReplaceAll(words, strings.ToLower(model), "model")
	}
	words = strings.ReplaceAll(words, "invalid_request_error", "")
	return regexp.MustCompile(`(the address was )?https?://\S+`).ReplaceAllStringFunc(words, func(address string) string {
		if strings.HasPrefix(address, "http") && strings.Contains(address, "/v1/responses") {
			return "/v1/responses"
		}
		return ""
	})
}

// fingerprint leaves out what differs between two refusals with the same
// reason: every word with a digit, such as a count, a time or a reference. An
// index stays, as in messages[3], because another place is another reason.
func fingerprint(refusal string) string {
	indexOrFigure := regexp.MustCompile(`([a-z"'][.\[,]\d{1,4}\b)|[\w-]*\d[\w-]*`)
	stable := indexOrFigure.ReplaceAllString(refusal, "$1")
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(stable)))
}

// says reports whether the refusal matches a pattern.
func (d *diagnosis) says(pattern string) bool { return matches(pattern, d.words) }

// numbers returns the numbers in the refusal from low to high, the largest first.
func (d *diagnosis) numbers(low, high int) []int {
	var found []int
	for _, digits := range regexp.MustCompile(`\b\d{1,3}(,\d{3})+\b|\d+`).FindAllString(d.words, -1) {
		n, err := strconv.Atoi(strings.ReplaceAll(digits, ",", ""))
		if err == nil && n >= low && n <= high && n != d.failure.Status {
			found = append(found, n)
		}
	}
	slices.Sort(found)
	slices.Reverse(found)
	return slices.Compact(found)
}

// name offers remedies for one subject, the best first.
func (d *diagnosis) name(remedies ...remedy) {
	if len(remedies) > 0 {
		d.firsts = append(d.firsts, remedies[0])
		d.named = append(d.named, remedies...)
	}
}

// nameIf offers those of the remedies that change the request, if the refusal
// matches a pattern.
func (d *diagnosis) nameIf(pattern string, remedies ...remedy) {
	if d.says(pattern) {
		d.name(d.effective(remedies...)...)
	}
}

// effective returns the remedies that change the request, files apart, each in
// a way of its own. So a setting that was not sent, or that comes from the
// user's extra body, is never offered.
func (d *diagnosis) effective(remedies ...remedy) []remedy {
	if d.bareSum == "" {
		d.bare = *d.req
		d.bare.Messages = slices.Clone(d.req.Messages)
		for i, m := range d.bare.Messages {
			if len(m.Attachments) > 0 {
				d.bare.Messages[i] = new(*m)
				d.bare.Messages[i].Attachments = nil
			}
		}
		d.bareSum = d.sumWith()
	}

	seen := []string{"", d.bareSum}
	var found []remedy
	for _, r := range remedies {
		sum := d.sumWith(r.words...)
		if !slices.Contains(seen, sum) {
			seen = append(seen, sum)
			found = append(found, r)
		}
	}
	return found
}

// sumWith returns a digest of the bare request under further words, or "" if it
// could not be sent.
func (d *diagnosis) sumWith(words ...string) string {
	req := d.bare
	req.Adaptations = append(slices.Clip(req.Adaptations), d.variant.key(words...))
	var trial conversation
	body, err := trial.encode(d.variant.Client, &req)
	if err != nil {
		return ""
	}
	sum := sha256.New()
	_, _ = io.Copy(sum, &bodyReader{rest: *body})
	return string(sum.Sum(nil))
}

func (d *diagnosis) adaptations(remedies []remedy) []llm.Adaptation {
	var all []llm.Adaptation
	for _, r := range remedies {
		all = append(all, llm.Adaptation{Key: d.variant.key(r.words...), Message: r.message})
	}
	return all
}

// guess offers what hosts most often refuse without saying so, the least
// harmful first, and then all of it at once.
func (d *diagnosis) guess() {
	guesses := d.effective(emptyContent, noForcedChoice, noNative)
	var settings []remedy
	for _, s := range sampling {
		settings = append(settings, d.effective(leftOut(s.name))...)
	}
	settings = append(settings, d.effective(leftOut("parallel_tool_calls"), noReasoning)...)
	if len(settings) > 0 {
		guesses = append(guesses, together(settings))
	}
	// These are the adapter's own additions, which the user cannot know of.
	own := d.effective(leftOut("stream_options"), noCaching)
	if len(own) > 0 {
		guesses = append(guesses, together(own))
	}
	guesses = append(guesses, d.effective(noReplay)...)
	if d.hasUnusualSchemas() {
		guesses = append(guesses, d.effective(plainSchemas)...)
	}
	guesses = append(guesses, d.guessContent()...)

	if len(guesses) > 1 {
		all := together(guesses)
		guesses = append(guesses[:min(len(guesses), mostGuesses-1)], all)
	}
	d.guesses = guesses
}
