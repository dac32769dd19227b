package runner_test

import (
	"encoding/json"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func FuzzAnEventThatWasReadIsWrittenAndReadAlike(f *testing.F) {
	f.Add([]byte(`{"seq":1,"type":"run_started","time":"2030-01-01T09:00:00Z","data":{"inputs":{"n":1.10},"limits":{"timeout":"1m","max_cost":"0.1"},
		"answers":{"calls":{"a":[1]},"approvals":{"b":{"approved":true}}},"history":[{"role":"user","text":"a"}]}}`))
	f.Add([]byte(`{"type":"model_finished","path":["a"],"data":{"usage":{"input_tokens":1,"cost":"0.5"},
		"message":{"role":"assistant","tool_calls":[{"id":"a","name":"b","args":{}}]}}}`))
	f.Add([]byte(`{"type":"run_failed","data":{"output":"a","error":{"code":"step_failed","message":"m"}}}`))
	f.Add([]byte(`{"type":"from_a_later_version","data":[1e400]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var read, again runner.Event
		if json.Unmarshal(data, &read) != nil {
			return
		}
		written, err := json.Marshal(read)
		rig.Must(t, err)
		rig.Must(t, json.Unmarshal(written, &again))
		rewritten, err := json.Marshal(again)
		rig.Must(t, err)
		rig.Equal(t, string(rewritten), string(written))
	})
}
