package main

import (
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// sendFlags are the flags of the command send.
type sendFlags struct {
	// These find the session and its spec, as they do for resume. Only the session and the
	// store are flags here.
	runFlags

	prompt, signal, key string
	files               attachFlags
	answers             answerFlags
}

func sendCommand() *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send --session NAME [SPEC]",
		Short: "Leave a prompt, a signal or answers for a session, even while it runs",
		Long: `Leave a prompt, a signal or answers for a session, even while it runs.

The message is checked and stored, and nothing is run. The run under way takes it. If
there is none, a worker does, or a "compose resume" with no answers.

Without SPEC, the one that the session was last run with on this store is used. Calls can
be denied even if that spec is gone.

Exit codes: 0 stored, 2 refused, 4 the call has its answer already, or has expired.`,
		Example: `  compose send --session order-7 --prompt "Any news?"
  compose send --session order-7 --signal 'paid={"amount": 40}' --key payment-91
  compose send --session order-7 --approve all`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeSpec,
		PreRunE:           refuseEmptyNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			var path string
			if len(args) > 0 {
				path = args[0]
			}
			err := f.send(cmd, path)
			return f.store.withTenantHint(cmd.Context(), f.session, err)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.session, "session", "", "the `NAME` of the session, which must exist")
	flags.StringVar(&f.prompt, "prompt", "", "send `TEXT` as the user's message")
	flags.StringVar(&f.signal, "signal", "", "send a signal, as `NAME[=JSON]`; with no value it is true")
	flags.StringVar(&f.key, "key", "", "make the command safe to repeat: with the same `KEY` the message is stored once")
	flags.BoolVar(&f.json, "json", false, `print {"session", "run_id", "repeated"}`)
	f.files.register(cmd)
	f.answers.register(cmd)
	f.store.register(cmd)
	_ = cmd.MarkFlagRequired("session") // the flag exists
	return cmd
}

func (f *sendFlags) send(cmd *cobra.Command, path string) error {
	ctx := cmd.Context()
	message, err := f.message(cmd)
	if err != nil {
		return err
	}
	store, err := f.store.openExisting(ctx)
	if err != nil {
		return err
	}
	defer store.Close()
	host, err := f.store.hostOn(store)
	if err != nil {
		return err
	}

	f.resuming = true
	f.denying = f.answers.mayOnlyDeny()
	plan, path, err := f.load(cmd, path)
	if err != nil {
		return err
	}
	if plan != nil {
		defer plan.Close()
	}

	answering := &answering{ctx: ctx, flags: &f.answers, host: host, store: store, session: f.session}
	if f.answers.given() {
		message.AnswerWith = answering.answers
	}
	receipt, err := host.Send(ctx, plan, message)
	if err != nil && answering.earlier != nil && runner.AsError(err).Code != runner.CodeConflict {
		return answeredError(answering.earlier)
	}
	if err != nil {
		return err
	}

	if f.json {
		_ = printJSON(cmd.OutOrStdout(), receipt) // the message is stored, and the exit code must say so
	}
	terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "%s", f.delivery(ctx, host, message, receipt, path))
	return nil
}

// message returns what the flags say, but for the answers, which depend on the calls that wait.
func (f *sendFlags) message(cmd *cobra.Command) (m session.Message, err error) {
	hasPrompt := cmd.Flag("prompt").Changed
	hasSignal := cmd.Flag("signal").Changed
	hasAnswers := f.answers.given()
	m = session.Message{Session: f.session, Key: f.key}
	switch {
	case len(f.files.paths) > 0 && !hasPrompt:
		return m, badRequest("--attach needs --prompt")
	case hasPrompt && !hasSignal && !hasAnswers:
		if strings.TrimSpace(f.prompt) == "" {
			return m, badRequest("the prompt is blank")
		}
		m.Prompt = f.prompt
		m.Attachments, err = f.files.read()
	case hasSignal && !hasPrompt && !hasAnswers:
		m.Signal, m.Value, err = parseSignal(f.signal)
	case hasAnswers && !hasPrompt && !hasSignal:
		m.AnswerFingerprint, err = f.answers.label()
	default:
		err = badRequest("give exactly one of --prompt, --signal and answers (--approve, --edit, --deny, --answer, --result, --results)")
	}
	return m, err
}

func parseSignal(flag string) (name string, value json.RawMessage, err error) {
	name, written, hasValue := strings.Cut(flag, "=")
	switch {
	case name == "":
		return "", nil, badRequest("--signal needs a name: NAME or NAME=JSON")
	case !hasValue:
		return name, nil, nil
	case !json.Valid([]byte(written)):
		return "", nil, badRequest(`--signal %s: the value is not JSON; text needs quotes of its own, as in '%s="done"'`, name, name)
	}
	return name, json.RawMessage(written), nil
}
