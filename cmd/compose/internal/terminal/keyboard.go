package terminal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"
)

// A form opens only once no key has come for a while, so that nothing that was
// typed, pasted or held down before it can answer it.
const (
	// quietTime is longer than the delay before a held key repeats.
	quietTime = 700 * time.Millisecond
	// quietTimeAfterKeys is longer than the pauses of someone who types a sentence.
	quietTimeAfterKeys = 1200 * time.Millisecond
	// The time is counted in steps. A process that was not scheduled for a while
	// would otherwise take its own absence for a quiet keyboard.
	quietStep = 50 * time.Millisecond
)

const ctrlC = 0x03

var errBrokenOff = errors.New("the person broke off")

// A keyboard is a terminal in raw mode. As a reader it gives the keys, and fails
// once ctx is done.
type keyboard struct {
	ctx    context.Context
	keys   <-chan []byte // closed at the end of the input
	out    io.Writer
	unread []byte
	read   []byte // since the keyboard was last quiet
}

// withKeyboard calls use with the terminal in raw mode, in which a line that was
// begun and not ended can be read too. Keys that use has not taken are dropped.
func withKeyboard(ctx context.Context, in io.Reader, out io.Writer, use func(*keyboard) error) error {
	file, ok := in.(*os.File)
	if !ok {
		return errors.New("the input is no terminal")
	}
	state, err := term.MakeRaw(int(file.Fd()))
	if err != nil {
		return err
	}
	defer func() { _ = term.Restore(int(file.Fd()), state) }() // it fails only if the terminal is gone

	reader, err := cancelreader.NewReader(file)
	if err != nil {
		return err
	}
	defer reader.Close()
	keys := make(chan []byte)
	go forwardKeys(reader, keys)
	defer func() {
		if reader.Cancel() {
			for range keys { //nolint:revive // the next form must be the only reader
			}
		}
	}()

	if os.Getenv("TERM") != "dumb" {
		fmt.Fprint(out, ansi.SetModeBracketedPaste)
		defer fmt.Fprint(out, ansi.ResetModeBracketedPaste)
	}
	return use(&keyboard{ctx: ctx, keys: keys, out: out})
}

func forwardKeys(in io.Reader, keys chan<- []byte) {
	defer close(keys)
	for {
		buffer := make([]byte, 1024)
		n, err := in.Read(buffer)
		if err != nil {
			return
		}
		keys <- buffer[:n]
	}
}

func (k *keyboard) Read(p []byte) (int, error) {
	if len(k.unread) == 0 {
		select {
		case <-k.ctx.Done():
			return 0, k.ctx.Err()
		case keys, open := <-k.keys:
			if !open {
				return 0, io.EOF
			}
			k.unread = keys
		}
	}
	n := copy(p, k.unread)
	k.unread = k.unread[n:]
	k.read = append(k.read, p[:n]...)
	return n, nil
}

// pasted reports whether the terminal has marked any of what was read as a paste.
// The line editor tells only if the Enter was pasted too.
func (k *keyboard) pasted() bool {
	return bytes.Contains(k.read, []byte(ansi.BracketedPasteStart)) || bytes.Contains(k.read, []byte(ansi.BracketedPasteEnd))
}

func (k *keyboard) Write(p []byte) (int, error) { return k.out.Write(p) }

// note writes a line. In raw mode a line feed does not move the cursor to the margin.
func (k *keyboard) note(message string) {
	Line(k.out, Faint, "%s", message)
	fmt.Fprint(k.out, "\r")
}

// awaitQuiet drops keys until none has come for a while. Ctrl-C is an error.
func (k *keyboard) awaitQuiet() error {
	k.unread = nil
	k.read = nil
	told := false
	for left := quietTime; left > 0; {
		select {
		case <-k.ctx.Done():
			return k.ctx.Err()
		case <-time.After(quietStep):
			left -= quietStep
		case keys, open := <-k.keys:
			if !open || bytes.IndexByte(keys, ctrlC) >= 0 {
				return errBrokenOff
			}
			left = quietTimeAfterKeys
			// A terminal's own reports are escape sequences, and need no explanation.
			if !told && ansi.Strip(string(keys)) != "" {
				k.note("What you type before the form opens is ignored. It opens once you pause.")
				told = true
			}
		}
	}
	return nil
}

// A reply is what a person says when asked for an approval.
type reply int

const (
	replyNo reply = iota
	replyYes
	replyEdit
	replyAlways
)

// confirm asks until the answer is yes or no, or one of the words that are offered. Only a
// whole word, typed after the prompt is shown and followed by Enter, approves.
func (k *keyboard) confirm(question string, offered map[string]reply) (reply, error) {
	for {
		if err := k.awaitQuiet(); err != nil {
			return replyNo, err
		}
		// Each attempt has its own editor, so that it inherits no keys from the last.
		editor := term.NewTerminal(k, question+" Type yes or no: ")
		if err := editor.SetSize(Width(k.out), 24); err != nil {
			return replyNo, err
		}
		line, err := editor.ReadLine()
		if errors.Is(err, term.ErrPasteIndicator) || err == nil && k.pasted() {
			k.note("A pasted line is no answer.")
			continue
		}
		if err != nil {
			fmt.Fprint(k.out, "\r\n")
			return replyNo, err
		}
		word := strings.ToLower(strings.TrimRight(line, " "))
		switch word {
		case "yes":
			return replyYes, nil
		case "no", "n":
			return replyNo, nil
		}
		if said, isOffered := offered[word]; isOffered {
			return said, nil
		}
		words := append([]string{"yes"}, slices.Sorted(maps.Keys(offered))...)
		k.note("Type a whole word: " + strings.Join(words, ", ") + " or no.")
	}
}
