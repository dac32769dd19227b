package server

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

// A specView is what it takes to start a session of a spec, and to show one.
type specView struct {
	Name        string                 `json:"name"`
	Description string                 `json:"description,omitempty"`
	Inputs      map[string]spec.Schema `json:"inputs,omitempty"`
	// NeedsPrompt is false for a flow, and for a spec with a user's message of its own.
	NeedsPrompt bool `json:"needs_prompt"`
	// KeepsHistory says that a later prompt sees the earlier ones.
	KeepsHistory    bool           `json:"keeps_history"`
	AttachmentKinds []string       `json:"attachment_kinds"`
	Flow            []drive.Shape  `json:"flow,omitempty"`
	Schedules       []scheduleView `json:"schedules,omitempty"`
}

type scheduleView struct {
	Layer       string    `json:"layer"`
	Cron        string    `json:"cron"`
	Timezone    string    `json:"timezone"`
	Next        time.Time `json:"next_tick,omitzero"`
	Last        time.Time `json:"last_tick,omitzero"`
	LastSession string    `json:"last_session,omitempty"`
	Skipped     time.Time `json:"skipped_tick,omitzero"`
	SkipReason  string    `json:"skip_reason,omitempty"`
}

func (c *caller) listSpecs(w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	views := []any{}
	for _, name := range c.worker.Specs() {
		view, err := c.describeSpec(r.Context(), name)
		if errors.Is(err, session.ErrNotFound) { // the program does not serve it to this tenant
			continue
		}
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	return reply(w, http.StatusOK, map[string]any{"specs": views})
}

func (c *caller) getSpec(w http.ResponseWriter, r *http.Request) error {
	if err := queryOf(r).check(); err != nil {
		return err
	}
	view, err := c.describeSpec(r.Context(), r.PathValue("name"))
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, view)
}

// describeSpec returns a specView as JSON, with no secret in it.
func (c *caller) describeSpec(ctx context.Context, name string) (any, error) {
	plan, err := c.worker.Plan(ctx, name)
	if err != nil {
		return nil, err
	}
	view := specView{
		Name:            name,
		Description:     plan.Spec.Description,
		Inputs:          plan.Spec.Inputs,
		NeedsPrompt:     inspect.NeedsPrompt(plan),
		KeepsHistory:    runner.HasHistory(plan) && !runner.HasFlow(plan),
		AttachmentKinds: readableFiles(plan),
	}
	if flow, ok := inspect.First[drive.Drawer](plan); ok {
		view.Flow = flow.Shapes()
	}
	view.Schedules, err = c.schedulesOf(ctx, plan)
	if err != nil {
		return nil, err
	}
	encoded, err := schema.Encode(view)
	return secret.Set(plan.Secrets).RedactJSON(encoded), err
}

// readableFiles lists the kinds of attachment that a plan's runs can use. A file of any
// other kind reaches the model only as a note.
func readableFiles(plan *compositor.Plan) []string {
	importsFiles := func(layer *compositor.Layer) bool {
		importer, ok := layer.Value.(optional.FileImporter)
		return ok && importer.ImportsFiles()
	}
	// Tools can read what is imported, and a flow chooses for itself where a file goes.
	if runner.HasFlow(plan) || slices.ContainsFunc(plan.Layers, importsFiles) {
		return []string{"text", "pdf", "office", "image", "other"}
	}
	kinds := []string{"text", "pdf"}
	if plan.DocumentReader() != nil {
		kinds = append(kinds, "office")
	}
	adapter, isKnown := inspect.MainAdapter(plan)
	if isKnown && !adapter.TakesImages() {
		return kinds
	}
	return append(kinds, "image")
}

// schedulesOf describes a plan's schedules. Their sessions belong to no tenant, so a tenant
// is told of none, and neither is someone who may not read.
func (c *caller) schedulesOf(ctx context.Context, plan *compositor.Plan) ([]scheduleView, error) {
	isShown := c.principal.Tenant == "" && c.principal.May(session.CanRead)
	if !isShown || !slices.ContainsFunc(plan.Layers, compositor.Provides[runner.Scheduler]) {
		return nil, nil
	}
	stored, err := c.host.Schedules(ctx)
	if err != nil {
		return nil, err
	}

	var views []scheduleView
	for _, layer := range plan.Layers {
		scheduler, ok := layer.Value.(runner.Scheduler)
		if !ok {
			continue
		}
		schedule := scheduler.Schedule()
		view := scheduleView{Layer: layer.Name, Cron: schedule.Cron, Timezone: schedule.Timezone, Next: schedule.Next(time.Now())}
		at := slices.IndexFunc(stored, func(s session.ScheduleState) bool { return s.Spec == plan.Spec.Name && s.Layer == layer.Name })
		if at >= 0 {
			view.Last = stored[at].LastTick
			view.LastSession = stored[at].LastSession
			view.Skipped = stored[at].SkippedTick
			view.SkipReason = stored[at].SkipReason
		}
		views = append(views, view)
	}
	return views, nil
}
