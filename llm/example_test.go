package llm_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/compose/compose/llm"
)

func ExampleModelFunc() {
	var shout llm.Model = llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		text := strings.ToUpper(req.Messages[len(req.Messages)-1].Text)
		return &llm.Response{Message: llm.Message{Role: llm.RoleAssistant, Text: text}, Finish: llm.FinishStop}, nil
	})
	resp, err := shout.Generate(context.Background(), &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "hello"}}}, nil)
	fmt.Println(resp.Message.Text, err)
	// Output: HELLO <nil>
}
