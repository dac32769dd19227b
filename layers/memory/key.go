package memory

import (
	"fmt"
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const maxKeyBytes = 500

// checkKey reports the mistakes in the key that show without a session.
func (l *layer) checkKey(b *compositor.Build) {
	key := &l.config.Key
	l.context.Check(b, key, key.Refs())
	sample := key.Expand(func(spec.Ref) any { return "x" })
	if err := checkForm(sample); err != nil {
		b.Errorf(key, "%v", err)
	}
	for ref, separator := range separators(*key) {
		if separator == "" {
			b.Errorf(key, "put a separator such as / after %s, or different values could make the same key", ref)
		}
	}
}

// MemoryKey implements [runner.MemoryUser].
func (l *layer) MemoryKey(inputs map[string]any, secrets []string) (string, error) {
	key, err := l.key(inputs, secrets)
	if err != nil {
		return "", runner.Errorf(runner.CodeInvalidRequest, "key: %w", err)
	}
	return key, nil
}

// key returns the key of a session with these inputs. It refuses values with which
// two users could come to share one.
func (l *layer) key(inputs map[string]any, secrets secret.Set) (string, error) {
	scopes := map[string]map[string]any{"inputs": inputs, "context": l.context.Labels(inputs)}
	lookUp := func(ref spec.Ref) any { return ref.In(scopes[ref.Scope]) }
	for _, ref := range l.config.Key.Refs() {
		if isBlank(schema.Text(lookUp(ref))) {
			return "", fmt.Errorf("%s is blank, so there is no telling whose memories to use", ref)
		}
	}
	for ref, separator := range separators(l.config.Key) {
		value := schema.Text(lookUp(ref))
		if strings.Index(value+separator, separator) < len(value) {
			return "", fmt.Errorf("%s is %q, which runs into the separator %q, so other values could make the same key",
				ref, text.Line(secrets.Redact(value), 100), separator)
		}
	}
	key := l.config.Key.Expand(lookUp)
	// To mask it instead would give one key to all whose keys differ only in a secret.
	if strings.Contains(secrets.Redact(key), secret.Mask) {
		return "", fmt.Errorf("it holds a secret or %s, and keys are stored as they are", secret.Mask)
	}
	return key, checkForm(key)
}

// keyContext returns the values of the context that the key stands for. Other values are
// left out, since the sessions that share the key may differ in those.
func (l *layer) keyContext(inputs map[string]any) map[string]string {
	all := l.context.Labels(inputs)
	values := map[string]string{}
	for _, name := range l.context.NamesFixedBy(l.config.Key.Refs()) {
		values[name] = schema.Text(spec.Ref{Name: name}.In(all))
	}
	return values
}

// separators yields each reference that another follows, with the text between them.
func separators(key spec.Template) iter.Seq2[spec.Ref, string] {
	return func(yield func(spec.Ref, string) bool) {
		var none, previous spec.Ref
		for before, ref := range key.Parts() {
			if previous != none && ref != none && !yield(previous, before) {
				return
			}
			previous = ref
		}
	}
}

func checkForm(key string) error {
	if len(key) > maxKeyBytes || isBlank(key) || !utf8.ValidString(key) || strings.ContainsFunc(key, unicode.IsControl) {
		return fmt.Errorf("it must be text of at most %d bytes, not blank and with no control character", maxKeyBytes)
	}
	return nil
}

func isBlank(s string) bool { return strings.TrimSpace(s) == "" }
