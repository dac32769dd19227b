package main

import (
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

func runCommand() *cobra.Command {
	var (
		flags   runFlags
		inputs  inputFlags
		files   attachFlags
		abandon bool
		key     string
	)
	cmd := &cobra.Command{
		Use:   "run SPEC [PROMPT] [-]",
		Short: "Give a spec a prompt",
		Long:  "Give a spec a prompt. A final - appends standard input to it.\nA prompt that starts with a dash goes last, after --.",
		Example: `  compose run deploy.yaml "Ship 2.4" --snapshot deploy.json
  git diff | compose run review.yaml "Review this." - --json`,
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			req := runner.Request{Mode: runner.ModePrompt, Abandon: abandon}
			if inputs.file == "-" && slices.Contains(args[1:], "-") {
				return badRequest("standard input can give the inputs or the prompt, but not both")
			}
			req.Inputs, err = inputs.values()
			if err != nil {
				return err
			}
			req.Attachments, err = files.read()
			if err != nil {
				return err
			}
			return flags.execute(cmd, args[0], func(plan *compositor.Plan) (_ session.Request, err error) {
				req.Prompt, err = readPrompt(cmd.ErrOrStderr(), plan, req.Inputs, args[1:])
				return session.Request{Request: req, Key: key}, err
			})
		},
	}
	flags.register(cmd)
	inputs.register(cmd)
	files.register(cmd)
	cmd.Flags().BoolVar(&abandon, "abandon", false, "close the calls that wait, and go on with this prompt; a flow starts again from its first step")
	cmd.Flags().StringVar(&key, "key", "", "make the command safe to repeat: with the same `KEY` it gives the same run")
	return cmd
}

// readPrompt joins the prompt and standard input. With no prompt, standard
// input follows the spec's own message.
func readPrompt(stderr io.Writer, plan *compositor.Plan, inputs map[string]any, args []string) (string, error) {
	var prompt string
	if len(args) > 0 && args[0] != "-" {
		prompt = args[0]
		args = args[1:]
		if strings.TrimSpace(prompt) == "" && len(args) == 0 {
			return "", badRequest("the prompt is blank")
		}
	} else if bound, err := plan.Inputs.Bind(inputs); err == nil && len(args) > 0 {
		for _, m := range runner.Preview(plan, bound).Messages {
			prompt = m.Text
		}
	}
	if len(args) == 0 {
		return prompt, nil
	}
	if len(args) > 1 || args[0] != "-" {
		return "", badRequest("there is one PROMPT; put its words in quotes")
	}
	data, err := readFile("-")
	if err != nil {
		return "", err
	}
	piped, err := text.DecodeAny(data)
	if err != nil {
		return "", badRequest("standard input %w, or send it with --attach", err)
	}
	if _, err := text.Decode(data); err != nil {
		terminal.Warn(stderr, "standard input %v; such bytes were read as Windows-1252", err)
	}
	if strings.TrimSpace(piped) == "" { // as when the command before the pipe has failed
		return "", badRequest("standard input is empty")
	}
	return strings.TrimPrefix(prompt+"\n\n"+piped, "\n\n"), nil
}
