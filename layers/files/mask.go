package files

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
)

// A maskedReader masks the secrets in a text before anything numbers, cuts or
// searches its lines. The text keeps all its line breaks.
type maskedReader struct {
	source  io.Reader
	stream  secret.Stream
	newline byte   // of the text
	ready   string // masked, and not yet read
	err     error  // of the source
}

func masked(source io.Reader, newline byte, secrets secret.Set) io.Reader {
	if len(secrets) == 0 {
		return source
	}
	return &maskedReader{source: source, newline: newline, stream: secret.Stream{Set: secrets, KeepLines: true}}
}

// maxPiece keeps a read of a file's first lines from masking far more than those.
const maxPiece = 32 << 10

func (r *maskedReader) Read(p []byte) (int, error) {
	for r.ready == "" && len(p) > 0 {
		if r.err != nil {
			return 0, r.err
		}
		var n int
		n, r.err = r.source.Read(p[:min(len(p), maxPiece)])
		piece := r.stream.Next(r.swapEndings(string(p[:n])))
		if errors.Is(r.err, io.EOF) {
			piece += r.stream.Flush()
		}
		r.ready = r.swapEndings(piece)
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

var endingSwapper = strings.NewReplacer("\r", "\n", "\n", "\r")

// swapEndings gives a text whose lines end with "\r" the endings that a secret
// of several lines has. A second swap undoes the first.
func (r *maskedReader) swapEndings(piece string) string {
	if r.newline == '\n' {
		return piece
	}
	return endingSwapper.Replace(piece)
}

// maskLines is [masked] for a text in memory.
func maskLines(content string, secrets secret.Set) string {
	stream := secret.Stream{Set: secrets, KeepLines: true}
	return stream.Next(content) + stream.Flush()
}

// checkRewrite refuses to replace a file that holds a secret by a text that
// holds a mask. The model has copied what it was shown, and the secret would be lost.
func (f *instance) checkRewrite(name, content string) error {
	if !strings.Contains(content, secret.Mask) {
		return nil
	}
	file, _, err := f.openFile(name)
	if err != nil {
		return nil // there is nothing to lose, or the write fails too and says why
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxEdited))
	if err != nil {
		return fmt.Errorf("%s was not changed: %w", name, err)
	}
	old, _ := text.DecodeAny(data) // a binary file is never shown, and counts as empty
	if f.secrets().Redact(old) != old {
		return fmt.Errorf("%s was not changed: it holds a secret, which is shown as %s and would be lost; use file_edit on the text around it", name, secret.Mask)
	}
	return nil
}
