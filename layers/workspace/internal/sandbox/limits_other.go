//go:build !linux

package sandbox

import "errors"

// On these systems there is no sandbox to limit.

func (Limits) impose(int) error { return errors.ErrUnsupported }

func (Limits) watch(int, <-chan struct{}) error { return errors.ErrUnsupported }
