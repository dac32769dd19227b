package mcpserver

import "time"

// WithStateWait returns c with another stateWait.
func (c Config) WithStateWait(wait time.Duration) Config {
	c.stateWait = wait
	return c
}
