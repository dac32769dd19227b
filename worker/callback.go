package worker

import (
	"fmt"
	"runtime/debug"
)

// protect calls one of the program's functions, and turns its panic into an error.
// The work that led to the call is in the store, so a panic that ended the process
// would end it again after each restart. The stack goes to the log.
func (w *Worker) protect(name string, f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s panicked: %v", name, cause)
			w.log.Error(name+" panicked", "panic", cause, "stack", string(debug.Stack()))
		}
	}()
	return f()
}

// notify is protect for a function that cannot fail.
func (w *Worker) notify(name string, f func()) {
	_ = w.protect(name, func() error { // a panic is logged, and nothing depends on the call
		f()
		return nil
	})
}
