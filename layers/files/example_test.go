package files_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	file, _ := spec.LoadFS(fstest.MapFS{"agent.yaml": {Data: []byte(`
layers:
  - type: workspace
  - type: files
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: file_write, arguments: {path: note.txt, content: Hello}}]
        - tool_calls: [{name: file_export, arguments: {path: note.txt}}]
        - text: Here is the note.
on_exit: {default: delete}
`)}}, "agent.yaml")
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()

	res, _ := runner.Run(context.Background(), plan, runner.Request{Prompt: "Write a note."})
	content, _ := os.ReadFile(res.Files[0].Path) // the workspace is gone by now
	fmt.Println(res.Files[0].Name, string(content))
	// Output: note.txt Hello
}
