// Floor is the least that a loop over net/http can do: it keeps its request
// encoded and appends to it. It checks nothing and keeps nothing.
package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/compose/compose/bench/internal/work"
)

const head = `{"model":"` + work.Model + `","stream":true,"stream_options":{"include_usage":true},"tools":[` +
	`{"type":"function","function":{"name":"lookup","description":"` + work.LookupDoc + `","parameters":` + work.Parameters + `}},` +
	`{"type":"function","function":{"name":"ship","description":"` + work.ShipDoc + `","parameters":` + work.Parameters + `}}],` +
	`"messages":[{"role":"system","content":"` + work.System + `"}`

type call struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
	Calls   []call `json:"tool_calls,omitempty"`
	CallID  string `json:"tool_call_id,omitempty"`
}

func add(body []byte, m message) []byte {
	encoded, _ := json.Marshal(m) // strings always encode
	return append(append(body, ','), encoded...)
}

func ask(ctx context.Context, b *work.Bench, body []byte, show func(string)) (calls []call, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, b.URL+"/chat/completions", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Authorization", "Bearer "+b.Key)
	resp, err := b.Client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the model answered %s", resp.Status)
	}
	lines := bufio.NewScanner(resp.Body)
	for lines.Scan() {
		data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: "))
		if !ok || string(data) == "[DONE]" {
			continue
		}
		var chunk struct{ Choices []struct{ Delta message } }
		if err := json.Unmarshal(data, &chunk); err != nil {
			return nil, err
		}
		for _, choice := range chunk.Choices {
			show(choice.Delta.Content)
			for _, piece := range choice.Delta.Calls {
				if piece.ID != "" {
					calls = append(calls, piece)
				} else {
					calls[len(calls)-1].Function.Arguments += piece.Function.Arguments
				}
			}
		}
	}
	return calls, lines.Err()
}

func main() {
	work.Main(func(_ context.Context, b *work.Bench) (work.Agent, error) {
		return func(ctx context.Context, prompt string, show func(string)) error {
			body := add([]byte(head), message{Role: "user", Content: prompt})
			for {
				calls, err := ask(ctx, b, append(body, "]}"...), show)
				if err != nil || len(calls) == 0 {
					return err
				}
				body = add(body, message{Role: "assistant", Calls: calls})
				for _, c := range calls {
					var args work.Args
					if err := json.Unmarshal([]byte(c.Function.Arguments), &args); err != nil {
						return err
					}
					body = add(body, message{Role: "tool", CallID: c.ID, Content: work.Record(args.Number)})
				}
			}
		}, nil
	})
}
