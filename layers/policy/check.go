package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/background"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// checkPlan holds each policy against the tools that are known before a run.
func checkPlan(plan *compositor.Plan, c *spec.Checker) {
	for _, declared := range plan.Layers {
		l, ok := declared.Value.(*layer)
		if !ok {
			continue
		}
		for _, at := range l.confirms {
			if !runner.HasHistory(plan) {
				c.Errorf(at, "a call that is to be confirmed waits for an answer, which needs a layer of type history")
			}
		}
		for _, at := range l.bounds {
			if !runner.HasHistory(plan) {
				c.Errorf(at, "a call past this bound waits for an approval, which needs a layer of type history")
			}
		}
		background.WarnIfIgnored(plan, c, l.inBackground)
		for _, p := range l.review(runner.DeclaredReach(plan)) {
			if p.Warning {
				c.Warnf(p.Place, "%s", p.Message)
			} else {
				c.Errorf(p.Place, "%s", p.Message)
			}
		}
	}
}

// MayConfirm reports whether the policy can make a call wait for an approval.
func (l *layer) MayConfirm() bool { return len(l.confirms)+len(l.bounds) > 0 }

func (l *layer) CheckReach(reach runner.Reach) error {
	return slices.DeleteFunc(l.review(reach), func(p spec.Problem) bool { return p.Warning }).Err()
}

// review finds the rules that would not do what they say. While the reach is
// partial, only what no further tool could put right counts.
func (l *layer) review(reach runner.Reach) spec.Problems {
	var problems spec.Problems
	var names []string
	var signatures []*signature
	for _, tool := range reach.Tools {
		names = append(names, tool.Name)
		signatures = append(signatures, &signature{Tool: tool})
	}
	decided := map[string]bool{} // by an earlier rule with no condition
	for i := range l.rules {
		r := &l.rules[i]
		open := false // to tools that are still unknown
		for _, g := range r.globs {
			matched := slices.ContainsFunc(names, g.matches)
			open = open || reach.Partial && (!matched || strings.ContainsAny(g.pattern, "*?["))
			if !matched && !reach.Partial {
				problems = append(problems, problem(g.at, "%q matches no tool%s", g.pattern, text.Hint(g.pattern, names)))
			}
		}
		tools := slices.DeleteFunc(slices.Clone(signatures), func(t *signature) bool { return !r.names(t.Name) })
		if len(tools) == 0 || open {
			continue
		}
		for _, c := range r.conditions {
			problems = append(problems, c.review(tools, r.verdict.Action)...)
		}
		if r.upTo != nil {
			problems = append(problems, r.upTo.review(tools)...)
		}
		if !slices.ContainsFunc(tools, func(t *signature) bool { return !decided[t.Name] }) {
			problems = append(problems, warning(r.at, "this rule never applies: earlier rules decide on every call of its tools, and the first match wins"))
		}
		for _, tool := range tools {
			decided[tool.Name] = decided[tool.Name] || len(r.conditions) == 0
		}
	}
	return problems
}

// review holds the arguments of a total against the tools of its rule.
func (b *bound) review(tools []*signature) spec.Problems {
	var problems spec.Problems
	for _, amount := range b.amounts {
		found := amount.review(tools, runner.Allow)
		isDeclared := slices.ContainsFunc(tools, func(tool *signature) bool {
			return tool.parameters()[amount.argument].Exists()
		})
		if len(found) > 0 && isDeclared { // those problems speak of a condition that the spec does not have
			found = spec.Problems{problem(amount.at, "%q is not declared as a number, so it cannot be added up", amount.argument)}
		}
		problems = append(problems, found...)
	}
	return problems
}

// review holds a condition against the tools of its rule. It has to fit one of them.
func (c condition) review(tools []*signature, action runner.Action) spec.Problems {
	var lacking []string
	var misfits spec.Problems
	fitsOne := false
	for _, tool := range tools {
		parameter, isDeclared := tool.parameters()[c.argument]
		_, isFixed := tool.Fixed[c.argument]
		if !isDeclared && !isFixed {
			lacking = append(lacking, tool.Name)
			continue
		}
		if fitsOne { // misfit may compile a schema, and this runs at the start of every run
			continue
		}
		if err := misfit(c.source, parameter); err != nil {
			misfits = append(misfits, problem(c.at, "for the tool %q, %v", tool.Name, err))
		} else {
			fitsOne = true
		}
	}
	list := text.Line(strings.Join(lacking, ", "), 200)
	switch {
	case len(lacking) == len(tools):
		return spec.Problems{problem(c.at, "%q is no argument of %s%s", c.argument, list, text.Hint(c.argument, argumentsOf(tools)))}
	case !fitsOne:
		return misfits
	case len(lacking) > 0 && action != runner.Allow:
		return spec.Problems{warning(c.at, "%q is no argument of %s, so this holds for every call of those", c.argument, list)}
	}
	return nil
}

// A signature is a tool whose parameters are read only once, however many rules name it.
type signature struct {
	*runner.Tool
	read map[string]gjson.Result
}

// parameters returns the schema of each parameter, by its name.
func (s *signature) parameters() map[string]gjson.Result {
	if s.read == nil {
		s.read = gjson.GetBytes(s.Parameters, "properties").Map()
	}
	return s.read
}

// argumentsOf lists the names that any of the tools takes, its fixed ones included.
func argumentsOf(tools []*signature) []string {
	var names []string
	for _, tool := range tools {
		names = slices.AppendSeq(names, maps.Keys(tool.parameters()))
		names = slices.AppendSeq(names, maps.Keys(tool.Fixed))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func problem(at spec.Place, format string, args ...any) spec.Problem {
	return spec.Problem{Place: at, Message: fmt.Sprintf(format, args...)}
}

func warning(at spec.Place, format string, args ...any) spec.Problem {
	p := problem(at, format, args...)
	p.Warning = true
	return p
}
