package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// answerFlags are the flags that answer deferred calls.
type answerFlags struct {
	file                                   string
	results, answers, approve, deny, edits []string

	fileData []byte // once it has been read
}

func (f *answerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "results", "", "a JSON or YAML `FILE` of {calls, errors, approvals}; - is standard input")
	cmd.Flags().StringArrayVar(&f.results, "result", nil, "the result of one call, as `ID=JSON`")
	cmd.Flags().StringArrayVar(&f.answers, "answer", nil, "answer the one question that waits with `TEXT`")
	cmd.Flags().StringArrayVar(&f.approve, "approve", nil, "let the call with this `ID` run; all: every call that waits for approval")
	cmd.Flags().StringArrayVar(&f.edits, "edit", nil, "approve a call with other arguments, as `ID=JSON`; they replace all but the fixed ones")
	cmd.Flags().StringArrayVar(&f.deny, "deny", nil, "refuse the call with this `ID`, or all")
}

// given reports whether any of the flags is set.
func (f *answerFlags) given() bool { return len(f.words()) > 0 }

// words returns the flags as they were given.
func (f *answerFlags) words() []string {
	var words []string
	add := func(flag string, values ...string) {
		for _, value := range values {
			words = append(words, flag, value)
		}
	}
	add("--approve", f.approve...)
	add("--edit", f.edits...)
	add("--deny", f.deny...)
	add("--answer", f.answers...)
	add("--result", f.results...)
	if f.file != "" {
		add("--results", f.file)
	}
	return words
}

// readFile returns what --results names. It reads only once, since that may be standard input.
func (f *answerFlags) readFile() (data []byte, err error) {
	if f.file != "" && f.fileData == nil {
		f.fileData, err = readFile(f.file)
	}
	return f.fileData, err
}

// label returns a text that is the same only for flags which say the same.
func (f *answerFlags) label() (string, error) {
	data, err := f.readFile()
	return fmt.Sprintf("%q %q %q %q %q %q", f.results, f.answers, f.approve, f.deny, f.edits, data), err
}

// mayOnlyDeny reports whether the flags give no answer but denials, as far as is
// known without reading a file.
func (f *answerFlags) mayOnlyDeny() bool {
	return len(f.results)+len(f.answers)+len(f.approve)+len(f.edits) == 0 && (len(f.deny) > 0 || f.file != "")
}

func (f *answerFlags) values(waiting []runner.DeferredCall) (runner.Answers, error) {
	a := runner.Answers{Calls: map[string]any{}, Approvals: map[string]runner.Approval{}}
	if f.file != "" {
		data, err := f.readFile()
		if err != nil {
			return a, err
		}
		inFile, err := runner.ParseAnswers(f.file, data)
		if err != nil {
			return a, err
		}
		a.Errors = inFile.Errors
		maps.Copy(a.Calls, inFile.Calls)
		maps.Copy(a.Approvals, inFile.Approvals)
	}
	if err := f.addResults(a, waiting); err != nil {
		return a, err
	}
	return a, f.addApprovals(a, waiting)
}

func (f *answerFlags) addResults(a runner.Answers, waiting []runner.DeferredCall) error {
	for _, pair := range f.results {
		id, value, _ := strings.Cut(pair, "=")
		if !json.Valid([]byte(value)) {
			return badRequest(`--result %s: expected ID=JSON; text needs quotes of its own, as in '%s="done"'`, pair, id)
		}
		if err := addOnce(a.Calls, callNamed(id, waiting), any(json.RawMessage(value))); err != nil {
			return err
		}
	}
	questions := questionsAmong(waiting)
	for _, answer := range f.answers {
		if len(questions) != 1 {
			return badRequest("--answer needs exactly one waiting question, and there are %d; use --result ID=JSON", len(questions))
		}
		if err := addOnce(a.Calls, questions[0].ID, any(answer)); err != nil {
			return err
		}
	}
	return nil
}

func questionsAmong(calls []runner.DeferredCall) []runner.DeferredCall {
	return slices.DeleteFunc(slices.Clone(calls), func(c runner.DeferredCall) bool { return askhuman.FormOf(c) == nil })
}

// addApprovals lets "all" stand for the calls that no other answer names.
func (f *answerFlags) addApprovals(a runner.Answers, waiting []runner.DeferredCall) error {
	by := terminal.User()
	approveAll := slices.Contains(f.approve, "all")
	denyAll := slices.Contains(f.deny, "all")
	if approveAll && denyAll {
		return badRequest("--approve all and --deny all contradict each other")
	}
	for i, id := range slices.Concat(f.approve, f.deny) {
		if id != "all" {
			if err := addOnce(a.Approvals, callNamed(id, waiting), runner.Approval{Approved: i < len(f.approve), By: by}); err != nil {
				return err
			}
		}
	}
	if err := f.addEdits(a, waiting); err != nil {
		return err
	}
	for _, call := range waiting {
		_, hasResult := a.Calls[call.ID]
		_, hasError := a.Errors[call.ID]
		_, hasApproval := a.Approvals[call.ID]
		covered := call.Kind == snapshot.KindApproval && (approveAll || denyAll) || call.Kind == snapshot.KindUncertain && denyAll
		if covered && !hasResult && !hasError && !hasApproval {
			a.Approvals[call.ID] = runner.Approval{Approved: approveAll, By: by}
		}
	}
	return nil
}

// addEdits approves calls with other arguments. Such a call may have an --approve as well.
func (f *answerFlags) addEdits(a runner.Answers, waiting []runner.DeferredCall) error {
	for _, pair := range f.edits {
		name, args, _ := strings.Cut(pair, "=")
		if !json.Valid([]byte(args)) || !strings.HasPrefix(strings.TrimSpace(args), "{") {
			return badRequest(`--edit %s: expected ID=JSON with an object of arguments, as in 'call_1={"amount": 80}'`, text.Line(pair, 200))
		}
		id := callNamed(name, waiting)
		approval, isAnswered := a.Approvals[id]
		if isAnswered && (!approval.Approved || approval.Args != "") {
			return badRequest("the call %s is answered twice", id)
		}
		approval.Approved = true
		approval.By = cmp.Or(approval.By, terminal.User())
		approval.Args = runner.Arguments(args)
		a.Approvals[id] = approval
	}
	return nil
}

// callNamed returns the id of the one call that waits in the step of this name. Any other
// name is returned as it is.
func callNamed(name string, waiting []runner.DeferredCall) string {
	var inStep []string
	for _, call := range waiting {
		if call.ID == name {
			return name
		}
		if call.Step == name && name != "" {
			inStep = append(inStep, call.ID)
		}
	}
	if len(inStep) != 1 {
		return name
	}
	return inStep[0]
}

func addOnce[T any](answers map[string]T, id string, answer T) error {
	if _, given := answers[id]; given {
		return badRequest("the call %s is answered twice", id)
	}
	answers[id] = answer
	return nil
}
