package main

import (
	"fmt"
	"strconv"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// advise adds to a refusal the command that gets past it.
func (f *runFlags) advise(err error, path string) error {
	refusal := runner.AsError(err)
	switch refusal.Code {
	case runner.CodeSpecDrift:
		return fmt.Errorf("%w%s", err, driftAdvice(refusal))
	case runner.CodePendingCalls:
		return fmt.Errorf("%w (--abandon)%s", err, f.pendingAdvice(path))
	}
	switch refusal.Reason {
	case session.ReasonHeld:
		return fmt.Errorf("%w%s", err, f.sendAdvice("To give this to that run as a message"))
	case session.ReasonInterrupted:
		if refusal.Code == runner.CodeInvalidRequest {
			return fmt.Errorf("%w:\n  %s%s", err, terminal.Command(f.resumeWords(path)...), f.sendAdvice("To leave this for that run as a message"))
		}
	case session.ReasonStale:
		if name, nameErr := f.sessionName(); nameErr == nil {
			export := append([]string{"compose", "export", name, "--out", f.snapshot}, f.store.words()...)
			return fmt.Errorf("%w\nTo branch from it, add --fork NEW. To refresh it:\n  %s", err, terminal.Command(export...))
		}
	}
	return err
}

// pendingAdvice returns what else can be done with a prompt that came while calls wait.
func (f *runFlags) pendingAdvice(path string) string {
	if f.fork == "" {
		return f.sendAdvice("To have the prompt held until then")
	}
	fork := append(f.resumeWords(path), "--fork", f.fork)
	if f.hasAt {
		fork = append(fork, "--at", strconv.Itoa(f.at))
	}
	return "\nA fork has the calls that waited in its source. To make it and see them:\n  " + terminal.Command(fork...)
}

// driftAdvice returns what follows the message of a spec_drift: the flag that gets past it.
func driftAdvice(drift *runner.Error) string {
	switch drift.Reason {
	case runner.ReasonModelChoice:
		return "\nTo go on with that model, name it with --model"
	case runner.ReasonFlowAddedOrRemoved:
		return " (run --abandon)"
	}
	return " (--allow-drift)"
}

// sendAdvice returns a line that ends in the command which sends the refused request as a
// message. It is empty if there is no stored session to send it to.
func (f *runFlags) sendAdvice(purpose string) string {
	name, err := f.sessionName()
	words := f.store.commandOn("send", name)
	if err != nil || words == nil || f.fork != "" {
		return ""
	}
	switch {
	case !f.resuming:
		words = append(words, "--prompt", "YOUR PROMPT")
	case len(f.answerWords) > 0:
		words = append(words, f.answerWords...)
	default: // a bare resume has nothing to say
		return ""
	}
	return "\n" + purpose + ":\n  " + terminal.Command(words...)
}
