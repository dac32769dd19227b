package fake

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/compose/compose/bench/internal/work"
)

// serveChat answers the latest prompt of a conversation, word by word.
func (s *Server) serveChat(w http.ResponseWriter, r *http.Request) {
	buffer := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(r.Body)
	chat, fault := checkChat(buffer.Bytes())
	if err = errors.Join(err, fault); err != nil {
		s.refuse(w, fmt.Errorf("message %d: %w", chat.Number, err))
		return
	}

	w.Header().Set("Content-Type", "text/event-stream")
	writeDelta(w, chat.Number, `{"role":"assistant","content":""}`, "null")
	for word := range strings.SplitAfterSeq(chat.Answer(), " ") {
		writeDelta(w, chat.Number, `{"content":"`+word+`"}`, "null")
	}
	const tokensOfPhoto = 1600
	text := buffer.Len() - chat.Photos*encodedPhotoSize
	writeEnd(w, chat.Number, `"stop"`, text/4+chat.Photos*tokensOfPhoto)
}

const encodedPhotoSize = work.PhotoSize * 4 / 3

// checkChat returns a request's latest prompt, and an error unless the request has what that asks for.
func checkChat(body []byte) (work.Chat, error) {
	prompt := body[max(bytes.LastIndex(body, []byte(work.ChatStart)), 0):]
	chat, err := work.ParseChat(string(prompt[:min(len(prompt), 100)]))
	if err != nil {
		return chat, fmt.Errorf("the prompt is no chat: %w", err)
	}
	prompts := bytes.Count(body, []byte(`"role":"user"`))
	answers := bytes.Count(body, []byte(`"role":"assistant"`))
	photos := bytes.Count(body, []byte("data:image/png;base64,"))
	previous := work.Chat{Number: chat.Number - 1}
	switch {
	case chat.Whole && (prompts != chat.Number || answers != previous.Number):
		return chat, fmt.Errorf("the request has %d prompts and %d answers", prompts, answers)
	case chat.Number > 1 && !bytes.Contains(body, []byte(previous.Answer())):
		return chat, errors.New("the request lacks the previous answer")
	case photos != chat.Photos || len(body) < photos*encodedPhotoSize:
		return chat, fmt.Errorf("the request has %d photos in %d bytes", photos, len(body))
	}
	return chat, nil
}
