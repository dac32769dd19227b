package session_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A node is a step of a generated flow. It is both written as a spec and run by the
// reference, which knows nothing of records, calls or crashes.
type node struct {
	id, kind  string // the kind is a step's key, or a tool's name
	reads     []string
	condition string // the id of a call whose result decides; for if, a case or until
	absorbs   bool   // on_error: continue
	retries   bool
	trouble   string // "flaky" fails once, and "broken" for some arguments always
	items     int
	timeout   string // of a wait_for; with "1h" it gets no signal
	inLoop    bool
	steps     []*node
	others    []*node // the last case of a switch

	edited        bool // before it ran
	editedTooLate bool
}

// A place is what the generator must know of the steps around a new one.
type place struct {
	visible, calls []string
	depth          int
	inLoop         bool
	concurrent     bool // in a parallel or a for_each
	absorbed       bool // some step around it has on_error: continue
	mayFail        bool // the way to that step has no parallel or for_each
}

type generator struct {
	*rand.Rand
	all     []*node
	isPlain bool // the store has no mailboxes, so no signal can come
}

func (g *generator) pick(ids []string) string {
	if len(ids) == 0 {
		return ""
	}
	return ids[g.IntN(len(ids))]
}

// sequence returns steps that run in order, and adds them to what p can see.
func (g *generator) sequence(p *place, most int) []*node {
	var steps []*node
	for range 1 + g.IntN(most) {
		steps = append(steps, g.step(p))
	}
	return steps
}

func (g *generator) step(p *place) *node {
	kinds := []string{"send", "send", "look", "ship", "ship", "generate", "value", "helper", "sleep", "wait_for", "wait_for"}
	if p.depth < 3 {
		kinds = append(kinds, "steps", "switch", "parallel", "for_each", "for_each", "repeat")
	}
	if p.mayFail {
		kinds = append(kinds, "fail", "fail")
	}
	if !p.concurrent && p.depth > 0 && len(p.calls) > 0 && g.IntN(3) == 0 {
		kinds = append(kinds, "return")
	}
	n := &node{id: fmt.Sprint("s", len(g.all)), kind: g.pick(kinds), absorbs: g.IntN(4) == 0}
	g.all = append(g.all, n)
	if n.kind == "return" || n.kind == "switch" || g.IntN(5) == 0 {
		n.condition = g.pick(p.calls)
	}
	for range min(2, len(p.visible)) {
		n.reads = append(n.reads, g.pick(p.visible))
	}

	if slices.Contains([]string{"send", "look", "ship"}, n.kind) {
		g.addTrouble(n, p)
		p.calls = append(p.calls, n.id)
	}
	if n.kind == "wait_for" {
		g.addTimeout(n, p)
	}
	g.addSteps(n, p)
	p.visible = append(p.visible, n.id)
	return n
}

// addTrouble lets a call fail only in ways after which the flow has one right output.
func (g *generator) addTrouble(n *node, p *place) {
	n.retries = g.IntN(3) == 0
	switch {
	case n.absorbs && g.IntN(2) == 0:
		n.trouble = "broken"
	case (n.retries || !n.absorbs && !p.absorbed) && g.IntN(3) == 0:
		n.trouble = "flaky"
	}
}

func (g *generator) addTimeout(n *node, p *place) {
	n.inLoop = p.inLoop
	n.timeout = g.pick([]string{"", "1h", "9000d"})
	if g.isPlain {
		n.timeout = "1h"
	}
}

func (g *generator) addSteps(n *node, p *place) {
	inner := func() *place {
		return &place{
			visible: slices.Clone(p.visible), calls: slices.Clone(p.calls), depth: p.depth + 1,
			concurrent: p.concurrent, absorbed: p.absorbed || n.absorbs, mayFail: p.mayFail || n.absorbs,
			inLoop: p.inLoop || n.kind == "for_each" || n.kind == "repeat",
		}
	}
	concurrent := func() *place {
		in := inner()
		in.concurrent = true
		in.mayFail = false
		return in
	}
	var seen []string // of the steps inside, by later ones
	switch n.kind {
	case "steps", "switch":
		in := inner()
		n.steps = g.sequence(in, 3)
		seen = in.visible
		if n.kind == "switch" {
			n.others = g.sequence(inner(), 2)
		}
	case "repeat":
		in := inner()
		n.items = 1 + g.IntN(3)
		n.steps = g.sequence(in, 2)
		first := n.steps[0]
		if first.kind == "send" { // it reads its own result of the round before
			first.reads = append(first.reads, first.id)
		}
		seen = in.visible
	case "parallel":
		for range 2 + g.IntN(2) {
			in := concurrent()
			n.steps = append(n.steps, g.step(in))
			seen = append(seen, in.visible...)
		}
	case "for_each":
		n.items = g.IntN(4)
		n.steps = g.sequence(concurrent(), 2)
	}
	p.visible = append(p.visible, seen...)
}

// written returns the steps as a spec has them.
func written(steps []*node) []any {
	var all []any
	for _, n := range steps {
		all = append(all, n.written())
	}
	return all
}

func (n *node) written() map[string]any {
	step := map[string]any{"id": n.id}
	condition := "${prompt != ''}"
	if n.condition != "" {
		condition = fmt.Sprintf("${(steps.%s ?? '') < 'a'}", n.condition)
		step["if"] = condition
	}
	if n.absorbs {
		step["on_error"] = "continue"
	}
	if n.retries {
		step["retry"] = map[string]any{"max": 1}
	}
	reads := []any{}
	for _, id := range n.reads {
		reads = append(reads, "${steps."+id+"}")
	}

	switch n.kind {
	case "generate":
		step["generate"] = n.id
	case "value", "return":
		step[n.kind] = reads
	case "fail":
		step["fail"] = "as planned"
	case "sleep":
		step["sleep"] = "${len(prompt)}h"
	case "wait_for":
		step["wait_for"] = n.id
		if n.inLoop {
			step["wait_for"] = n.id + ":${index}"
		}
		step["schema"] = map[string]any{"type": "string"}
		if n.timeout != "" {
			step["timeout"] = n.timeout
		}
	case "helper":
		step["call"] = "helper"
		step["with"] = map[string]any{"task": n.id}
	case "steps", "parallel":
		step[n.kind] = written(n.steps)
	case "switch":
		delete(step, "if")
		step["switch"] = []any{map[string]any{"when": condition, "steps": written(n.steps)}, map[string]any{"steps": written(n.others)}}
	case "for_each":
		step["for_each"] = make([]int, n.items)
		step["as"] = n.id + "_item"
		step["concurrency"] = 1 + n.items%2
		step["steps"] = written(n.steps)
	case "repeat":
		step["repeat"] = written(n.steps)
		step["until"] = fmt.Sprintf("${index == %d}", n.items-1)
		step["max"] = n.items
	default:
		step["call"] = n.kind
		step["with"] = map[string]any{"reads": reads, "trouble": n.trouble, "edited": n.edited || n.editedTooLate}
	}
	return step
}

// stepArgs are the arguments of a generated flow's tools.
type stepArgs struct {
	Reads   []any  `json:"reads,omitempty"`
	Trouble string `json:"trouble,omitempty"`
	Edited  bool   `json:"edited,omitempty"`
}

// effectOf describes a call, and returns its result, which is six hex digits.
func effectOf(step string, args stepArgs) (effect, result string) {
	data, _ := json.Marshal(args)
	effect = step + " " + string(data)
	return effect, fmt.Sprintf("%.3x", sha256.Sum256([]byte(effect)))
}

// isBroken reports whether a call with this result fails, or is denied, every time.
func isBroken(args stepArgs, result string) bool { return args.Trouble == "broken" && result[1] < '8' }

// helperFlow is the sub-agent of generated flows.
const helperFlow = `
  - type: flow
    config:
      steps:
        - {id: inner1, call: ship, with: {reads: ["${prompt}"]}}
        - {id: nap, sleep: 1h}
        - {id: inner2, call: send, with: {reads: ["${steps.inner1}"]}}
`

// A reference runs a flow from start to end, one step after the other.
type reference struct {
	effects []string
	signals []string // that its steps take
}

// An ending is how a step has ended in the reference.
type ending struct {
	value            any
	failed, returned bool
}

func (r *reference) sequence(steps []*node, results map[string]any, position string) ending {
	var last ending
	for i, n := range steps {
		last = r.step(n, results, position)
		if last.failed || last.returned {
			forget(steps[i+1:], results)
			break
		}
	}
	return last
}

func forget(steps []*node, results map[string]any) {
	for _, n := range steps {
		delete(results, n.id)
		forget(n.steps, results)
		forget(n.others, results)
	}
}

func (r *reference) step(n *node, results map[string]any, position string) ending {
	decider, _ := results[n.condition].(string)
	holds := decider < "a"
	if !holds && n.kind != "switch" {
		forget([]*node{n}, results)
		return ending{}
	}
	end := r.perform(n, holds, results, position)
	if end.failed && n.absorbs {
		end = ending{}
	}
	results[n.id] = end.value
	return end
}

func (r *reference) perform(n *node, holds bool, results map[string]any, position string) ending {
	reads := []any{}
	for _, id := range n.reads {
		reads = append(reads, results[id])
	}
	switch n.kind {
	case "generate":
		return ending{value: "said " + n.id}
	case "value", "return":
		return ending{value: reads, returned: n.kind == "return"}
	case "fail":
		return ending{failed: true}
	case "sleep":
		return ending{}
	case "wait_for":
		return r.waitFor(n, position)
	case "helper":
		first := r.call("inner1", stepArgs{Reads: []any{n.id}})
		return r.call("inner2", stepArgs{Reads: []any{first.value}})
	case "steps":
		return r.sequence(n.steps, results, position)
	case "switch":
		chosen, other := n.steps, n.others
		if !holds {
			chosen, other = other, chosen
		}
		forget(other, results)
		return r.sequence(chosen, results, position)
	case "parallel":
		values := map[string]any{}
		for _, branch := range n.steps {
			values[branch.id] = r.step(branch, results, position).value
		}
		return ending{value: values}
	case "for_each":
		values := []any{}
		for i := range n.items {
			values = append(values, r.sequence(n.steps, maps.Clone(results), fmt.Sprintf("%s[%d]", position, i)).value)
		}
		return ending{value: values}
	case "repeat":
		var last ending
		for i := 0; i < n.items && !last.failed && !last.returned; i++ {
			last = r.sequence(n.steps, results, fmt.Sprintf("%s[%d]", position, i))
		}
		return last
	}
	return r.call(n.id+position, stepArgs{Reads: reads, Trouble: n.trouble, Edited: n.edited})
}

func (r *reference) waitFor(n *node, position string) ending {
	if n.timeout == "1h" {
		return ending{}
	}
	name := n.id
	if n.inLoop {
		name += ":" + position[strings.LastIndex(position, "[")+1:len(position)-1]
	}
	r.signals = append(r.signals, name)
	return ending{value: valueOfSignal(name)}
}

// valueOfSignal is the value of every signal with a name.
func valueOfSignal(name string) string { return "from " + name }

func (r *reference) call(step string, args stepArgs) ending {
	effect, result := effectOf(step, args)
	if isBroken(args, result) {
		return ending{failed: true}
	}
	r.effects = append(r.effects, effect)
	return ending{value: result}
}
