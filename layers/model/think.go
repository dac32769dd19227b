package model

import (
	"context"
	"strings"

	"github.com/compose/compose/llm"
)

const openTag, closeTag = "<think>", "</think>"

// withoutThinking calls m, and moves what stands in think tags to the reasoning.
func withoutThinking(ctx context.Context, m llm.Model, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	streamed := splitter{emit: stream}
	resp, err := m.Generate(ctx, req, streamed.add)
	streamed.pass(streamed.held)
	if resp == nil {
		return nil, err
	}
	// Some chat templates open the tag themselves, which only the end reveals.
	before, _, closed := strings.Cut(resp.Message.Text, closeTag)
	var answer, reasoning strings.Builder
	whole := splitter{thinking: closed && !strings.Contains(before, openTag), emit: func(d llm.Delta) {
		answer.WriteString(d.Text)
		reasoning.WriteString(d.Reasoning)
	}}
	whole.add(llm.Delta{Text: resp.Message.Text})
	whole.pass(whole.held)
	resp.Message.Text = answer.String()
	resp.Message.Reasoning += strings.TrimSpace(reasoning.String())
	return resp, err
}

// A splitter sorts a stream of text by think tags, which may be cut anywhere.
type splitter struct {
	emit      func(llm.Delta)
	thinking  bool
	answering bool   // text other than space has been passed on
	held      string // what may be the start of a tag
}

func (s *splitter) add(d llm.Delta) {
	if d.Text == "" {
		s.emit(d)
		return
	}
	text := s.held + d.Text
	start := 0
	s.held = ""
	for i := 0; i < len(text); i++ {
		if text[i] != '<' {
			continue
		}
		for _, tag := range []string{openTag, closeTag} {
			if strings.HasPrefix(text[i:], tag) {
				s.pass(text[start:i])
				s.thinking = tag == openTag
				start = i + len(tag)
			} else if strings.HasPrefix(tag, text[i:]) {
				s.pass(text[start:i])
				s.held = text[i:]
				return
			}
		}
	}
	s.pass(text[start:])
}

// pass emits text as reasoning or as answer. It drops the space before the answer.
func (s *splitter) pass(text string) {
	if !s.thinking && !s.answering {
		text = strings.TrimLeft(text, " \t\r\n")
		s.answering = text != ""
	}
	if text == "" {
		return
	}
	if s.thinking {
		s.emit(llm.Delta{Reasoning: text})
	} else {
		s.emit(llm.Delta{Text: text})
	}
}
