package chatapi

import (
	"context"
	"errors"
	"net/http"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// A model is a spec, as the API lists it.
type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"` // clients require it, and a spec has no date
	OwnedBy string `json:"owned_by"`
}

func modelOf(spec string) model { return model{ID: spec, Object: "model", OwnedBy: "compose"} }

func listModels(w http.ResponseWriter, _ *http.Request, agents *worker.Worker) error {
	models := []model{}
	for _, spec := range agents.Specs() {
		models = append(models, modelOf(spec))
	}
	return writeJSON(w, http.StatusOK, map[string]any{"object": "list", "data": models})
}

func getModel(w http.ResponseWriter, r *http.Request, agents *worker.Worker) error {
	name := r.PathValue("model")
	if _, err := findPlan(r.Context(), agents, name); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, modelOf(name))
}

func findPlan(ctx context.Context, agents *worker.Worker, name string) (*compositor.Plan, error) {
	plan, err := agents.Plan(ctx, name)
	if errors.Is(err, session.ErrNotFound) {
		missing := badParam("model", "%v", err)
		missing.Status = http.StatusNotFound
		missing.Code = "model_not_found"
		return nil, missing
	}
	return plan, err
}
