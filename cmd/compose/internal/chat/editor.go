package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"charm.land/bubbles/v2/key"
	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"

	"github.com/compose/compose/cmd/compose/internal/foreground"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
)

const (
	editorRows = 10
	// A paste with more lines or bytes than these is shown as a label.
	pasteLines = 8
	pasteBytes = 2000
	// The editor makes way for news only in a pause of the typing, so that no key is lost.
	typingPause = time.Second
)

// errNews says that the editor has made way for news. The next read has the text so far.
var errNews = errors.New("there is news")

// A lookMsg tells the editor to look for news.
type lookMsg struct{}

func lookLater() tea.Cmd {
	return tea.Tick(foreground.PollInterval, func(time.Time) tea.Msg { return lookMsg{} })
}

// An editor reads messages from a terminal, and remembers them for the arrow keys.
type editor struct {
	in      io.Reader
	out     io.Writer
	hasNews func() bool

	history []string
	pastes  []string // label, text, label, text…

	// Of the message at hand.
	area     textarea.Model
	recalled int // its index in history
	draft    string
	warned   bool // that Ctrl-C again leaves
	lastKey  time.Time
	done     bool
	err      error
}

// read returns a message, or io.EOF if the person leaves, or errNews.
func (e *editor) read(ctx context.Context) (string, error) {
	if !errors.Is(e.err, errNews) {
		e.area = newArea(terminal.Width(e.out))
		e.recalled = len(e.history)
	}
	e.warned = false
	e.done = false
	e.err = nil
	program := tea.NewProgram(e, tea.WithContext(ctx), tea.WithInput(e.in), tea.WithOutput(e.out), tea.WithoutSignalHandler())
	if _, err := program.Run(); err != nil {
		return "", err
	}
	if e.err != nil {
		return "", e.err
	}
	typed := strings.TrimRight(e.area.Value(), " \n")
	e.history = append(e.history, typed)
	terminal.Line(e.out, terminal.Strong, "> %s", strings.ReplaceAll(lipgloss.Wrap(typed, terminal.Width(e.out)-2, ""), "\n", "\n  "))
	return strings.NewReplacer(e.pastes...).Replace(typed), nil
}

func newArea(width int) textarea.Model {
	area := textarea.New()
	area.ShowLineNumbers = false
	area.DynamicHeight = true
	area.MaxHeight = editorRows
	area.MaxContentHeight = math.MaxInt
	area.KeyMap.InsertNewline = key.NewBinding(key.WithKeys("ctrl+j", "alt+enter", "shift+enter"))
	area.KeyMap.Paste.SetEnabled(false) // the terminal pastes
	area.SetStyles(textarea.Styles{Cursor: textarea.CursorStyle{Blink: true}})
	area.SetVirtualCursor(false)
	area.SetPromptFunc(2, func(p textarea.PromptInfo) string {
		if p.LineNumber == 0 {
			return "> "
		}
		return "  "
	})
	area.SetWidth(width)
	area.SetHeight(1)
	area.Focus()
	return area
}

func (e *editor) Init() tea.Cmd { return lookLater() }

func (e *editor) Update(msg tea.Msg) (_ tea.Model, cmd tea.Cmd) {
	if e.done {
		return e, nil
	}
	switch m := msg.(type) {
	case tea.WindowSizeMsg:
		e.area.SetWidth(terminal.Width(e.out))
	case lookMsg:
		if time.Since(e.lastKey) < typingPause || !e.hasNews() {
			return e, lookLater()
		}
		e.done = true
		e.err = errNews
		return e, tea.Quit
	case tea.PasteMsg:
		e.lastKey = time.Now()
		msg = tea.PasteMsg{Content: e.paste(m.Content)}
	case tea.KeyPressMsg:
		e.lastKey = time.Now()
		handled := e.press(m.String())
		if e.done {
			return e, tea.Quit
		}
		if handled {
			msg = nil
		}
	}
	e.area, cmd = e.area.Update(msg)
	return e, cmd
}

// press handles the keys that are not for editing.
func (e *editor) press(name string) (handled bool) {
	empty := strings.TrimSpace(e.area.Value()) == ""
	row := e.area.LineInfo()
	warned := e.warned
	e.warned = false
	switch {
	case name == "enter":
		e.done = !empty
	case empty && (name == "ctrl+d" || name == "ctrl+c" && warned):
		e.done = true
		e.err = io.EOF
	case name == "ctrl+c":
		e.area.Reset()
		e.warned = empty
	case name == "up" && e.area.Line() == 0 && row.RowOffset == 0:
		e.recall(e.recalled - 1)
	case name == "down" && e.area.Line() == e.area.LineCount()-1 && row.RowOffset == row.Height-1:
		e.recall(e.recalled + 1)
	default:
		return false
	}
	return true
}

func (e *editor) recall(index int) {
	if index < 0 || index > len(e.history) {
		return
	}
	if e.recalled == len(e.history) {
		e.draft = e.area.Value()
	}
	e.recalled = index
	if index == len(e.history) {
		e.area.SetValue(e.draft)
	} else {
		e.area.SetValue(e.history[index])
	}
}

// paste returns what to insert: the text itself, or a label for text that is long
// or that the text area would alter, as it does tabs.
func (e *editor) paste(content string) string {
	content = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(content)
	lines := strings.Count(strings.TrimSuffix(content, "\n"), "\n") + 1
	if lines <= pasteLines && len(content) <= pasteBytes && !strings.Contains(content, "\t") && text.Printable(content) == content {
		return content
	}
	label := fmt.Sprintf("[paste %d: %d lines]", len(e.pastes)/2+1, lines)
	if lines == 1 {
		label = fmt.Sprintf("[paste %d]", len(e.pastes)/2+1)
	}
	e.pastes = append(e.pastes, label, content)
	return label
}

func (e *editor) View() tea.View {
	if e.done {
		return tea.NewView("")
	}
	view := tea.NewView(e.area.View())
	view.Cursor = e.area.Cursor()
	if e.warned {
		view.SetContent(view.Content + "\nCtrl-C again to leave")
	}
	return view
}
