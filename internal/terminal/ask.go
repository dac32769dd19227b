package terminal

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/user"
	"strings"

	"charm.land/huh/v2"

	"github.com/compose/compose/internal/attach"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// Ask puts the questions and approvals among the calls to the person at the
// terminal. If they break off with Ctrl-C, it returns what they had answered
// and false.
func Ask(ctx context.Context, in io.Reader, out io.Writer, calls []runner.DeferredCall) (runner.Answers, bool) {
	a := asker{ctx, in, out, runner.Answers{Calls: map[string]any{}, Approvals: map[string]runner.Approval{}}}
	for _, call := range calls {
		var err error
		if form := askhuman.FormOf(call); form != nil {
			err = a.question(call.ID, form)
		} else if call.Kind != snapshot.KindResult {
			err = a.approval(call)
		}
		if err != nil {
			return a.answers, false
		}
	}
	return a.answers, true
}

type asker struct {
	ctx     context.Context
	in      io.Reader
	out     io.Writer
	answers runner.Answers
}

func (a *asker) run(fields ...huh.Field) error {
	form := huh.NewForm(huh.NewGroup(fields...)).WithInput(a.in).WithOutput(a.out)
	return form.RunWithContext(a.ctx)
}

// approval prints the arguments above the form, where no length cuts them.
func (a *asker) approval(call runner.DeferredCall) error {
	Line(a.out, Strong, "\n%s", headline(call))
	Line(a.out, Plain, "%s", details(call))
	title := "Run it?"
	if call.Kind == snapshot.KindUncertain {
		title = "Run it again?"
	}
	approval := runner.Approval{By: User()}
	err := a.run(huh.NewConfirm().Title(title).Value(&approval.Approved))
	if err == nil && !approval.Approved {
		err = a.run(huh.NewInput().Title("Why not? (for the model; optional)").Value(&approval.Message))
	}
	if err == nil {
		a.answers.Approvals[call.ID] = approval
	}
	return err
}

func (a *asker) question(id string, form *askhuman.Form) error {
	Line(a.out, Strong, "\n%s", strings.TrimSpace(form.Title+"\n"+form.Question))
	if form.Markdown != "" {
		Line(a.out, Plain, "%s", form.Markdown)
	}
	answer := askhuman.Answer{Values: map[string]any{}}
	typed := make([]string, len(form.Fields))
	var fields []huh.Field
	for i, field := range form.Fields {
		typed[i] = field.Default
		fields = append(fields, input(field, &typed[i]))
	}
	if len(form.Actions) > 1 {
		var options []huh.Option[string]
		for _, action := range form.Actions {
			options = append(options, huh.NewOption(text.Line(action.Label, 200), action.ID))
		}
		fields = append(fields, huh.NewSelect[string]().Options(options...).Value(&answer.Action))
	} else if len(fields) == 0 {
		fields = append(fields, input(askhuman.Field{Label: "Your answer", Type: askhuman.Paragraph, Required: true}, &answer.Message))
	}
	if err := a.run(fields...); err != nil {
		return err
	}
	for i, field := range form.Fields {
		var err error
		if answer.Values[field.Name], err = valueOf(field, typed[i]); err != nil {
			return err
		}
	}
	raw, err := json.Marshal(answer)
	a.answers.Calls[id] = json.RawMessage(raw)
	return err
}

func input(field askhuman.Field, typed *string) huh.Field {
	title := text.Line(field.Label, 200)
	check := func(typed string) error {
		_, err := valueOf(field, typed)
		return err
	}
	switch field.Type {
	case askhuman.Select:
		var options []huh.Option[string]
		for _, option := range field.Options {
			options = append(options, huh.NewOption(text.Line(option.Label, 200), option.Value))
		}
		if !field.Required && field.Default == "" {
			options = append(options, huh.NewOption("(none)", ""))
			*typed = field.Options[0].Value
		}
		return huh.NewSelect[string]().Title(title).Options(options...).Value(typed)
	case askhuman.File:
		return huh.NewInput().Title(title).Description("The path of a file").Validate(check).Value(typed)
	case askhuman.FileList:
		return huh.NewText().Title(title).Description("Paths of files, one a line").Lines(3).Validate(check).Value(typed)
	}
	*typed = text.Printable(*typed)
	return huh.NewText().Title(title).Lines(3).Validate(check).Value(typed)
}

// valueOf returns what was typed as a field's value. Paths become files.
func valueOf(field askhuman.Field, typed string) (any, error) {
	if strings.TrimSpace(typed) == "" && field.Required {
		return nil, errors.New("this is required")
	}
	if field.Type == askhuman.Paragraph || field.Type == askhuman.Select {
		return typed, nil
	}
	var paths []string
	for line := range strings.Lines(typed) {
		if path := strings.Trim(line, " \n\"'"); path != "" { // a dropped file comes in quotes
			paths = append(paths, path)
		}
	}
	return attach.Read(os.Open, paths...)
}

// User returns the name of the person at the terminal, for the record of an approval.
func User() string {
	name := os.Getenv("USER")
	if current, err := user.Current(); name == "" && err == nil {
		return current.Username
	}
	return name
}
