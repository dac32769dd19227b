package documents_test

import (
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/documents"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm/openai"
)

func ExampleRead() {
	registry := compositor.NewRegistry(model.Type(openai.Providers()...)).WithDocumentReader(documents.Read)
	fmt.Println(registry.Schema()["title"]) // pass the registry to compositor.Resolve
}
