package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

// A validation is one use of the command validate, with what it has found.
type validation struct {
	cmd                     *cobra.Command
	asJSON, noEnv, sessions bool
	store                   storeFlag

	problems        spec.Problems
	sessionProblems []session.ResumeProblem
}

func validateCommand() *cobra.Command {
	v := &validation{problems: spec.Problems{}, sessionProblems: []session.ResumeProblem{}}
	v.cmd = &cobra.Command{
		Use:   "validate DIR|SPEC...",
		Short: "Report every mistake in specs, with no side effect",
		Args:  cobra.MinimumNArgs(1),
		RunE:  func(_ *cobra.Command, args []string) error { return v.run(args) },
	}
	v.cmd.Flags().BoolVar(&v.asJSON, "json", false, `print {"valid", "problems"}, and with --sessions also "sessions"`)
	v.cmd.Flags().BoolVar(&v.noEnv, "no-env", false, "unset variables are no error")
	v.cmd.Flags().BoolVar(&v.sessions, "sessions", false, "also list the unfinished sessions that this version of the spec would refuse")
	v.cmd.MarkFlagsMutuallyExclusive("no-env", "sessions") // where a call goes may depend on a variable
	v.store.register(v.cmd)
	return v.cmd
}

func (v *validation) run(args []string) error {
	var host *session.Host
	if v.sessions {
		store, err := v.store.openExisting(v.cmd.Context())
		if err != nil {
			return err
		}
		defer store.Close()
		host, err = v.store.hostOn(store)
		if err != nil {
			return err
		}
	}
	for _, path := range v.specPaths(args) {
		if err := v.validate(path, host); err != nil {
			return err
		}
	}

	valid := v.problems.Err() == nil && countRefused(v.sessionProblems) == 0
	var err error
	if v.asJSON {
		report := map[string]any{"valid": valid, "problems": v.problems}
		if v.sessions {
			report["sessions"] = v.sessionProblems
		}
		err = printJSON(v.cmd.OutOrStdout(), report)
	}
	if !valid {
		return exitRefused
	}
	return err
}

// specPaths returns the specs that the arguments name. A folder that gives none is a problem.
func (v *validation) specPaths(args []string) []string {
	var paths []string
	for _, arg := range args {
		found, err := specPaths([]string{arg})
		if err != nil {
			v.addProblems(spec.Problems{{Place: spec.Place{File: arg}, Message: err.Error()}})
		}
		paths = append(paths, found...)
	}
	return paths
}

// validate checks one spec, and its sessions unless host is nil.
func (v *validation) validate(path string, host *session.Host) error {
	var opts []spec.Option
	if v.noEnv {
		opts = append(opts, spec.AllowUnsetEnv())
	}
	plan, err := resolve(path, opts...)
	if err != nil {
		v.addProblems(problemsOf(err))
		return nil
	}
	defer plan.Close()
	v.addProblems(plan.Warnings)

	if host == nil {
		v.conclude("%s: ok", path)
		return nil
	}
	check, err := host.CheckSessions(v.cmd.Context(), plan)
	if err != nil {
		return err
	}
	v.addResumeProblems(path, check.Problems)
	count := text.Count(check.Checked, "unfinished session")
	if refused := countRefused(check.Problems); refused > 0 {
		v.conclude("%s: %d of %s would be refused", path, refused, count)
	} else {
		v.conclude("%s: ok, with %s checked", path, count)
	}
	return nil
}

// conclude prints the last line about a spec.
func (v *validation) conclude(format string, args ...any) {
	if !v.asJSON {
		terminal.Line(v.cmd.OutOrStdout(), terminal.Plain, format, args...)
	}
}

func (v *validation) addProblems(problems spec.Problems) {
	v.problems = append(v.problems, problems...)
	if len(problems) > 0 && !v.asJSON {
		terminal.Line(v.cmd.ErrOrStderr(), terminal.Plain, "%v", problems)
	}
}

func (v *validation) addResumeProblems(path string, sessions []session.ResumeProblem) {
	v.sessionProblems = append(v.sessionProblems, sessions...)
	if v.asJSON {
		return
	}
	for _, problem := range sessions {
		name := sessionLabel(problem.Session, problem.Tenant)
		if problem.Error != nil {
			terminal.Line(v.cmd.OutOrStdout(), terminal.Failure, "%s: session %s: %s: %s", path, name, problem.Error.Code, problem.Error.Message)
		}
		for _, warning := range problem.Warnings {
			terminal.Warn(v.cmd.ErrOrStderr(), "%s: session %s: %s", path, name, warning)
		}
	}
}

func countRefused(sessions []session.ResumeProblem) int {
	refused := 0
	for _, problem := range sessions {
		if problem.Error != nil {
			refused++
		}
	}
	return refused
}

func problemsOf(err error) spec.Problems {
	problems, _ := errors.AsType[spec.Problems](err) // as Load and Resolve promise
	return problems
}

// check returns a spec's mistakes and warnings.
func check(path string) spec.Problems {
	plan, err := resolve(path)
	if err != nil {
		return problemsOf(err)
	}
	defer plan.Close()
	return plan.Warnings
}
