package terminal

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"charm.land/huh/v2"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// CanAsk reports whether there is a form for a call: it is a question, or takes an approval.
func CanAsk(call runner.DeferredCall) bool {
	return askhuman.FormOf(call) != nil || call.Kind == snapshot.KindApproval || call.Kind == snapshot.KindUncertain
}

// Ask puts a call to the person at the terminal. Keys that come before its form opens are
// dropped. It fails if the person breaks off with Ctrl-C, or if ctx ends.
//
// The plan checks edited arguments. If it is nil, the form does not offer to edit them.
// A call that a standing approval covers is shown, and approved with no form.
func Ask(ctx context.Context, in io.Reader, out io.Writer, plan *compositor.Plan, standing *StandingApprovals, call runner.DeferredCall) (runner.Answers, error) {
	a := asker{ctx: ctx, in: in, out: out, plan: plan, standing: standing}
	a.answers = runner.Answers{Calls: map[string]any{}, Approvals: map[string]runner.Approval{}}
	if form := askhuman.FormOf(call); form != nil {
		return a.answers, a.question(call.ID, form)
	}
	return a.answers, a.approval(call)
}

// DropKeys drops keys until the keyboard is quiet. What someone was typing into a form that
// has closed must not reach a shell or a chat.
func DropKeys(ctx context.Context, in io.Reader) {
	_ = withKeyboard(ctx, in, io.Discard, (*keyboard).awaitQuiet) // whatever ends it, there is no more to drop
}

type asker struct {
	ctx      context.Context
	in       io.Reader
	out      io.Writer
	plan     *compositor.Plan
	standing *StandingApprovals
	answers  runner.Answers
}

func (a *asker) run(fields ...huh.Field) error {
	form := huh.NewForm(huh.NewGroup(fields...)).WithInput(a.in).WithOutput(a.out)
	return form.RunWithContext(a.ctx)
}

// approval prints the arguments above the form, where no length cuts them.
func (a *asker) approval(call runner.DeferredCall) error {
	Line(a.out, Strong, "\n%s", Headline(call))
	showCall(a.out, details(call))
	approval := runner.Approval{Approved: true, By: User()}
	if a.standing.covers(call) {
		Line(a.out, Faint, "Approved, as you said always.")
		a.answers.Approvals[call.ID] = approval
		return nil
	}
	for {
		said, err := a.confirm(call)
		switch {
		case err != nil:
			return err
		case said == replyNo:
			return a.denial(call)
		case said == replyYes || said == replyAlways:
			if said == replyAlways {
				a.standing.add(call)
			}
			a.answers.Approvals[call.ID] = approval
			return nil
		}
		approval.Args, err = a.edit(call, approval.Args)
		if err != nil {
			return err
		}
	}
}

// confirm asks whether the call that was shown last is to run.
func (a *asker) confirm(call runner.DeferredCall) (said reply, err error) {
	question := "Run it?"
	if call.Kind == snapshot.KindUncertain {
		question = "Run it again?"
	}
	offered := map[string]reply{}
	if _, canStand := toolOf(call); canStand {
		offered["always"] = replyAlways
		Line(a.out, Faint, "To approve this tool until you leave, type always.")
	}
	if a.canEdit(call) {
		offered["edit"] = replyEdit
		Line(a.out, Faint, "To change the arguments first, type edit.")
	}
	err = withKeyboard(a.ctx, a.in, a.out, func(k *keyboard) (err error) {
		said, err = k.confirm(question, offered)
		return err
	})
	return said, err
}

func (a *asker) denial(call runner.DeferredCall) error {
	denial := runner.Approval{By: User()}
	reason := huh.NewInput().Title("Why not? (for the model; optional)").Value(&denial.Message)
	if err := a.run(reason); err != nil {
		return err
	}
	a.answers.Approvals[call.ID] = denial
	return nil
}

func (a *asker) question(id string, form *askhuman.Form) error {
	Line(a.out, Strong, "\n%s", text.ExactProse(strings.TrimSpace(form.Title+"\n"+form.Question)))
	if form.Markdown != "" {
		Line(a.out, Plain, "%s", text.ExactProse(form.Markdown))
	}
	answer := askhuman.Answer{Values: map[string]any{}}
	typed := make([]string, len(form.Fields))
	var fields []huh.Field
	for i, field := range form.Fields {
		typed[i] = field.Default
		fields = append(fields, input(field, &typed[i]))
	}
	if len(form.Actions) > 1 {
		choice := askhuman.Field{Type: askhuman.Select, Required: true}
		for _, action := range form.Actions {
			choice.Options = append(choice.Options, askhuman.Option{Value: action.ID, Label: action.Label})
		}
		fields = append(fields, input(choice, &answer.Action))
	} else if len(fields) == 0 {
		message := askhuman.Field{Label: "Your answer", Type: askhuman.Paragraph, Required: true}
		fields = append(fields, input(message, &answer.Message))
	}

	if err := withKeyboard(a.ctx, a.in, a.out, (*keyboard).awaitQuiet); err != nil {
		return err
	}
	if err := a.run(fields...); err != nil {
		return err
	}
	for i, field := range form.Fields {
		value, err := valueOf(field, typed[i])
		if err != nil {
			return err
		}
		answer.Values[field.Name] = value
	}
	raw, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	a.answers.Calls[id] = json.RawMessage(raw)
	return nil
}

func label(s string) string { return text.Line(text.ExactProse(s), 200) }

// options lists a select's choices. Without a default, the cursor starts on one
// that chooses nothing, so that a stray Enter does not pick the first.
func options(field askhuman.Field) []huh.Option[string] {
	var list []huh.Option[string]
	switch {
	case field.Default == "" && field.Required:
		list = append(list, huh.NewOption("(choose one)", ""))
	case field.Default == "":
		list = append(list, huh.NewOption("(none)", ""))
	}
	for _, option := range field.Options {
		list = append(list, huh.NewOption(label(option.Label), option.Value))
	}
	return list
}

func input(field askhuman.Field, typed *string) huh.Field {
	title := label(field.Label)
	check := func(typed string) error {
		_, err := valueOf(field, typed)
		return err
	}
	switch field.Type {
	case askhuman.Select:
		return huh.NewSelect[string]().Title(title).Options(options(field)...).Validate(check).Value(typed)
	case askhuman.File:
		return huh.NewInput().Title(title).Description("The path of a file").Validate(check).Value(typed)
	case askhuman.FileList:
		return huh.NewText().Title(title).Description("Paths of files, one a line").Lines(3).Validate(check).Value(typed)
	}
	*typed = text.ExactProse(*typed)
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
