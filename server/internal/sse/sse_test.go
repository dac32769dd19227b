package sse_test

import (
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/server/internal/sse"
)

func TestASilentStreamGetsCommentsUntilItIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		response := httptest.NewRecorder()
		stream := sse.Start(response)
		time.Sleep(40 * time.Second)
		if err := stream.Send(sse.Event{Data: []byte("late")}); err != nil {
			t.Fatal(err)
		}
		stream.Close()
		time.Sleep(time.Minute)

		if got, want := response.Body.String(), ":\n\n:\n\ndata: late\n\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
