package main

import (
	"github.com/spf13/cobra"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

func resumeCommand() *cobra.Command {
	var flags runFlags
	var answers answerFlags
	cmd := &cobra.Command{
		Use:   "resume [SPEC]",
		Short: "Continue a run that is suspended, failed, cancelled or interrupted",
		Long: `Continue a run that is suspended, or that failed, was cancelled or was interrupted.

Without SPEC, the one that the session was last run with on this store is used.
Without --model, the run goes on with the model that it had. Calls can be denied even
if that spec is gone.

With no answers, it delivers what "compose send" has left, and ends the waits whose time
has come.`,
		Example: `  compose resume --session release --approve all
  compose resume deploy.yaml --snapshot deploy.json --answer "Yes, to staging."`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			if flags.session == "" && flags.snapshot == "" {
				return badRequest("name what to resume, with --session or --snapshot")
			}
			flags.resuming = true
			flags.denying = answers.mayOnlyDeny() || !answers.given() && flags.hasUnreadMessages(cmd.Context())
			flags.answerWords = answers.words()
			var path string
			if len(args) > 0 {
				path = args[0]
			}
			err := flags.execute(cmd, path, func(*compositor.Plan) (session.Request, error) {
				req := session.Request{Request: runner.Request{Mode: runner.ModeResume}}
				if answers.given() {
					req.AnswerWith = answers.values
				}
				return req, nil
			})
			err = flags.withEarlierAnswer(cmd.Context(), &answers, err)
			return flags.store.withTenantHint(cmd.Context(), flags.session, err)
		},
	}
	flags.register(cmd)
	answers.register(cmd)
	return cmd
}
