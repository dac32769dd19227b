package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync/atomic"

	"github.com/compose/compose/bench/internal/work"
)

// mostRuns bounds the runs that are measured, since each adds to the old session.
const mostRuns = 500

func (s *service) measure(ctx context.Context) (report work.Report, err error) {
	chat, err := s.makePast(ctx)
	if err != nil {
		return report, err
	}
	// The new sessions come first, while the server has nothing of the old one in memory.
	report.New, err = s.cost(ctx, work.Job{}, func() error { return s.say(ctx, "", work.Chat{Number: 1, Whole: true}) })
	if err != nil {
		return report, err
	}
	report.Old, err = s.cost(ctx, s.Job, func() error {
		chat.Number++
		return s.say(ctx, oldSession, chat)
	})
	return report, err
}

// cost warms up with two runs, and measures the next ones, with a profile if the job
// wants one. Then it measures the floor, with the request of one more run.
func (s *service) cost(ctx context.Context, job work.Job, run func() error) (cost work.RunCost, err error) {
	for range 2 {
		if err := run(); err != nil {
			return cost, err
		}
	}
	stopProfile, err := job.StartProfile()
	if err != nil {
		return cost, err
	}
	cost.CPU, err = s.meanCPU(run)
	if err = errors.Join(err, stopProfile()); err != nil {
		return cost, err
	}

	var request bytes.Buffer
	s.transport.next.Store(&request)
	if err := run(); err != nil {
		return cost, err
	}
	cost.Sent = request.Len()
	cost.FloorCPU, err = s.meanCPU(func() error { return s.send(ctx, request.Bytes()) })
	return cost, err
}

// meanCPU repeats an act for twice the job's seconds of CPU, or [mostRuns] times.
func (s *service) meanCPU(act func() error) (float64, error) {
	runtime.GC()
	began := work.CPU()
	for count := 1; ; count++ {
		if err := act(); err != nil {
			return 0, err
		}
		used := work.CPU() - began
		if used >= 2*s.Seconds || count == mostRuns {
			return used / float64(count), nil
		}
	}
}

// A recorder is the plain transport that all Go contenders have, and can keep a request's body.
type recorder struct {
	http.Transport
	next atomic.Pointer[bytes.Buffer] // if set, it gets the next body
}

func (r *recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if kept := r.next.Swap(nil); kept != nil {
		_, err := kept.ReadFrom(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
		req = req.Clone(req.Context())
		req.Body = io.NopCloser(bytes.NewReader(kept.Bytes()))
	}
	return r.Transport.RoundTrip(req)
}
