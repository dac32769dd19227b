package server

import (
	"net/http"
	"slices"
	"time"
)

// writeChunk is how many bytes a client must read within one stall timeout.
const writeChunk = 64 << 10

// A response is an [http.ResponseWriter] that notes its status, and gives up on a
// client that stops reading. One that reads slowly may take as long as it needs.
type response struct {
	http.ResponseWriter
	controller   *http.ResponseController
	stallTimeout time.Duration
	status       int
}

func newResponse(w http.ResponseWriter, stallTimeout time.Duration) *response {
	return &response{ResponseWriter: w, controller: http.NewResponseController(w), stallTimeout: stallTimeout}
}

func (w *response) extendDeadline() {
	// If the connection is gone, the next write says so.
	_ = w.controller.SetWriteDeadline(time.Now().Add(w.stallTimeout))
}

func (w *response) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(data []byte) (int, error) {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	written := 0
	for chunk := range slices.Chunk(data, writeChunk) {
		w.extendDeadline()
		n, err := w.ResponseWriter.Write(chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// FlushError is for [http.ResponseController].
func (w *response) FlushError() error {
	w.extendDeadline()
	return w.controller.Flush()
}
