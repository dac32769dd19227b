package model

import (
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/llm"
)

func FuzzThinkTagsMayBeCutAnywhere(f *testing.F) {
	f.Add([]byte("<think>\nr</think>\n\na <b> <"), uint8(2))
	f.Add([]byte("a<think>r<</think> b<thinking><think>s</thi"), uint8(0))
	withoutTags := strings.NewReplacer(openTag, "", closeTag, "")
	withoutSpace := strings.NewReplacer(" ", "", "\t", "", "\r", "", "\n", "")
	f.Fuzz(func(t *testing.T, text []byte, size uint8) {
		split := func(size int) (sorted llm.Delta, all string) {
			s := splitter{emit: func(d llm.Delta) {
				sorted.Text += d.Text
				sorted.Reasoning += d.Reasoning
				all += d.Text + d.Reasoning
			}}
			for piece := range slices.Chunk(text, size) {
				s.add(llm.Delta{Text: string(piece)})
			}
			s.pass(s.held)
			return sorted, all
		}
		whole, all := split(1 + len(text))
		if cut, _ := split(1 + int(size)); cut.Text != whole.Text || cut.Reasoning != whole.Reasoning {
			t.Errorf("whole it gives %+v, and in pieces %+v", whole, cut)
		}
		if withoutSpace.Replace(all) != withoutSpace.Replace(withoutTags.Replace(string(text))) {
			t.Errorf("more than the tags was lost: %q", all)
		}
	})
}
