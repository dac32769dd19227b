//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/port"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// TestMain lets the test's own binary be a replica.
func TestMain(m *testing.M) {
	if os.Getenv("BE_A_REPLICA") != "" {
		main()
		return
	}
	m.Run()
}

type replica struct {
	t   *testing.T
	cmd *exec.Cmd
	url string
}

// folderWithHostedModel returns a folder whose support.yaml is the service's own,
// but asks the model at OPENAI_BASE_URL.
func folderWithHostedModel(t *testing.T) string {
	const hosted = `
include: [scripted.yaml]
layers:
  - type: model
    config: {provider: openai, model: gpt-6-luna}
`
	dir := t.TempDir()
	rig.Must(t, os.WriteFile(filepath.Join(dir, "scripted.yaml"), []byte(rig.Read("support.yaml")), 0o600))
	rig.Must(t, os.WriteFile(filepath.Join(dir, "support.yaml"), []byte(hosted), 0o600))
	return dir
}

func startReplica(t *testing.T, database, model string) *replica {
	reserved, err := port.Reserve()
	rig.Must(t, err)
	t.Cleanup(reserved.Release)
	addr := reserved.Address.String()

	self, err := os.Executable()
	rig.Must(t, err)
	cmd := exec.Command(self)
	cmd.Dir = folderWithHostedModel(t)
	cmd.Env = append(os.Environ(), "BE_A_REPLICA=1", "ADDR="+addr, "DATABASE_URL="+database, "OPENAI_BASE_URL="+model, "OPENAI_API_KEY=test-key")
	cmd.Stderr = t.Output()
	rig.Must(t, cmd.Start())
	r := &replica{t: t, cmd: cmd, url: "http://" + addr}
	t.Cleanup(r.kill)

	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := net.Dial("tcp", addr); err == nil {
			conn.Close()
			return r
		}
	}
	t.Fatal("the replica does not listen")
	return nil
}

// kill sends SIGKILL.
func (r *replica) kill() {
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}

func (r *replica) call(method, path, token string) (status int, body io.Reader) {
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Minute)
	r.t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, method, r.url+path, nil)
	rig.Must(r.t, err)
	req.Header.Set("X-Token", token)
	resp, err := http.DefaultClient.Do(req)
	rig.Must(r.t, err)
	r.t.Cleanup(func() { resp.Body.Close() })
	return resp.StatusCode, resp.Body
}

func TestARunOutlivesItsReplica(t *testing.T) {
	if !thorough.On() {
		t.Skip("it waits 15 seconds for the cluster's new leader; set COMPOSE_THOROUGH")
	}
	database := pgtest.Start(t).Database(t)
	pgtest.Exec(t, database, rig.Read("schema.sql"))

	// The model falls silent the first time that it is asked after the first refund.
	var stalledOnce atomic.Bool
	stalled := make(chan struct{})
	model := llmtest.ServeFunc(t, func(req *llmtest.Request) llmtest.Reply {
		switch req.Turn {
		case 0:
			return llmtest.Call("refund", `{"order": "A-1", "cents": 100}`)
		case 1:
			if !stalledOnce.Swap(true) {
				close(stalled)
				return llmtest.Reply{Hang: true}
			}
			return llmtest.Call("refund", `{"order": "A-2", "cents": 200}`)
		case 2:
			return llmtest.Call("refund", `{"order": "over the limit", "cents": 9000}`)
		}
		return llmtest.Say("Two of three were refunded.")
	})

	// The second replica starts late, so that the first is sure to have the run.
	first := startReplica(t, database, model.URL)
	status, body := first.call("POST", "/chat?message="+url.QueryEscape("Refund my orders."), "ada-token")
	id, err := io.ReadAll(body)
	if err != nil || status != http.StatusOK {
		t.Fatalf("status %d: %s, %v", status, id, err)
	}
	select {
	case <-stalled:
	case <-time.After(time.Minute):
		t.Fatal("the run did not get past its first refund")
	}
	second := startReplica(t, database, model.URL)

	path := "/chat/" + string(id)
	for token, want := range map[string]int{"bob-token": http.StatusNotFound, "": http.StatusUnauthorized} {
		status, _ := second.call("GET", path, token)
		rig.Equal(t, status, want)
	}

	_, stream := second.call("GET", path, "ada-token")
	decoder := json.NewDecoder(stream)
	var seq int
	var milestones []runner.EventType
	var deltas strings.Builder
	for {
		var event runner.Event
		err := decoder.Decode(&event)
		if errors.Is(err, io.EOF) {
			break
		}
		rig.Must(t, err)
		if delta, ok := event.Data.(*runner.TextDelta); ok {
			deltas.WriteString(delta.Text)
		}
		if event.Seq == 0 {
			continue
		}
		seq++
		rig.Equal(t, event.Seq, seq)
		if strings.HasPrefix(string(event.Type), "run_") {
			milestones = append(milestones, event.Type)
		}
		if event.Type == "tool_finished" && first.cmd.ProcessState == nil {
			first.kill()
		}
	}
	rig.Equal(t, milestones, []runner.EventType{"run_started", "run_recovered", "run_succeeded"})
	rig.Equal(t, deltas.String(), "Two of three were refunded.")

	conn, err := pgx.Connect(t.Context(), database)
	rig.Must(t, err)
	defer conn.Close(t.Context())
	rows, err := conn.Query(t.Context(), `SELECT user_name || ' ' || order_name FROM refunds ORDER BY id`)
	rig.Must(t, err)
	refunds, err := pgx.CollectRows(rows, pgx.RowTo[string])
	rig.Must(t, err)
	rig.Equal(t, refunds, []string{"ada A-1", "ada A-2"})
}
