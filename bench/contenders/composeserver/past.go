package main

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"runtime"

	"github.com/compose/compose/bench/internal/work"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// oldSession is the name of the session that has the past.
const oldSession = "old"

// makePast makes the earlier runs, and returns the last one's prompt. They are real runs in
// the server's store. To be quick they bypass the server, and their model is a function.
func (s *service) makePast(ctx context.Context) (work.Chat, error) {
	host := session.New(s.store)
	chat := work.Chat{Whole: !s.Past.Compacted}
	var result *runner.Result
	for range s.Past.Runs {
		chat.Number++
		req := runner.Request{Model: answerWith(chat.Answer())}
		if s.Past.Photos {
			chat.Photos++
			req.Attachments = []llm.Attachment{photo(chat.Photos)}
		}
		req.Prompt = chat.Prompt()

		next, err := host.Run(ctx, s.plan, session.Request{Session: oldSession, Request: req})
		if err != nil {
			return chat, err
		}
		if next.Status != runner.Succeeded {
			return chat, fmt.Errorf("earlier run %d: %w", chat.Number, next.Error)
		}
		// While the last result is held, the host does not read the session again.
		runtime.KeepAlive(result)
		result = next
	}
	return chat, nil
}

// answerWith returns a model that reports about as many tokens as the fake one.
func answerWith(text string) llm.Model {
	const tokensOfMessage = 22
	return llm.ModelFunc(func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		return &llm.Response{
			Message: llm.Message{Role: llm.RoleAssistant, Text: text},
			Usage:   llm.Usage{Requests: 1, InputTokens: tokensOfMessage * len(req.Messages), OutputTokens: 10},
		}, nil
	})
}

// photo returns a picture of noise, which cannot be compressed.
func photo(number int) llm.Attachment {
	picture := image.NewGray(image.Rect(0, 0, work.PhotoSide, work.PhotoSide))
	_, _ = rand.NewChaCha8([32]byte{byte(number)}).Read(picture.Pix) // it never fails
	var file bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.NoCompression}
	_ = encoder.Encode(&file, picture) // a buffer takes every write
	return llm.Attachment{Name: fmt.Sprint("photo", number, ".png"), MediaType: "image/png", Data: file.Bytes()}
}
