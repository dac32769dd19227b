package spectest

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/spec"
)

// A recording is what a real model said in one case. Secrets are masked in it.
type recording struct {
	Model   string       `json:"model"`
	Request string       `json:"request_digest"`
	Spec    string       `json:"spec_digest"`
	Script  []model.Turn `json:"script"`
	// Steps has the turns of a flow's generate steps, by step and item.
	Steps  map[string][]model.Turn `json:"steps,omitempty"`
	Agents []agentRecorded         `json:"agents,omitempty"`
	// Verdicts are what the models of rubrics said, by [screenDigest].
	Verdicts map[string]model.Turn `json:"verdicts,omitempty"`
}

type agentRecorded struct {
	Tool   string                  `json:"tool"`
	Step   string                  `json:"step,omitempty"`
	Task   string                  `json:"task"`
	Script []model.Turn            `json:"script"`
	Steps  map[string][]model.Turn `json:"steps,omitempty"`
}

type recordingFile struct {
	Cases map[string]*recording `json:"cases"`
}

func (s *Suite) recordingPath() string {
	name, _ := stem(s.Path)
	return name + ".recording.json"
}

func (s *Suite) readRecordings() error {
	var file recordingFile
	data, err := readFile(s.recordingPath())
	if err == nil {
		err = spec.Unmarshal(s.recordingPath(), data, &file)
	} else if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	s.recordings = file.Cases
	return err
}

// keep saves a case's turns, and drops the recordings of cases that are gone.
func (s *Suite) keep(c *Case, seen *transcript) error {
	made := &recording{
		Model:   seen.model,
		Request: s.requestDigest(c),
		Spec:    s.shownDigest(c),
		// A guardrail may have blocked the prompt before the first turn.
		Script:   append([]model.Turn{}, seen.turns[mainConversation]...),
		Steps:    seen.generated[mainConversation],
		Verdicts: seen.verdicts,
	}
	for _, started := range seen.agents {
		agent := agentRecorded{
			Tool:   started.Name,
			Step:   seen.origins.of(started.ID).step,
			Task:   gjson.GetBytes(started.Args, "task").String(),
			Script: append([]model.Turn{}, seen.turns[started.ID]...),
			Steps:  seen.generated[started.ID],
		}
		if len(agent.Script) > 0 || agent.Steps != nil {
			made.Agents = append(made.Agents, agent)
		}
	}
	kept := map[string]*recording{c.Name: made}
	for _, other := range s.Cases {
		if earlier := s.recordings[other.Name]; earlier != nil && other.Name != c.Name {
			kept[other.Name] = earlier
		}
	}
	s.recordings = kept
	data, err := schema.Encode(recordingFile{kept})
	if err != nil {
		return err
	}
	var laidOut bytes.Buffer
	if err := json.Indent(&laidOut, append(data, '\n'), "", "  "); err != nil {
		return err
	}
	if err := atomicfile.Write(s.recordingPath(), laidOut.Bytes()); err != nil {
		return err
	}
	return os.Chmod(s.recordingPath(), 0o644) // it is meant to be committed
}

func digest(parts ...any) string {
	sum := sha256.Sum256([]byte(schema.Text(parts)))
	return fmt.Sprintf("%x", sum[:8])
}

func (s *Suite) requestDigest(c *Case) string {
	req, _ := s.request(c) // it was read when the file was checked
	parts := []any{req.Prompt, req.Inputs, req.Attachments}
	if len(c.Memories) > 0 { // a case with none keeps the digest of earlier releases
		parts = append(parts, c.Memories)
	}
	if c.Caller != (Caller{}) {
		parts = append(parts, c.Caller)
	}
	for _, action := range c.Then {
		if action.Prompt != "" {
			parts = append(parts, action.Prompt)
		}
	}
	return digest(parts...)
}
