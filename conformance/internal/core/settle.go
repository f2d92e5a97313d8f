//go:build linux && (amd64 || arm64)

package core

import (
	"fmt"
	"time"
)

// A state is where an instance comes to rest.
type state int

const (
	listens state = iota
	exits
	waits
	isHeld
)

// settle waits until an instance listens, exits, is held, or is found to be waiting.
func (t *trial) settle(in *instance) state {
	return t.rest(in, func() bool { return t.hasListened(in) })
}

// finish is settle, but also lets an instance take the steps that follow its listen.
func (t *trial) finish(in *instance) state { return t.rest(in, func() bool { return false }) }

// quietPolls is how many times, beyond the length of its start, an instance must be
// found asleep with no new kind of call to count as waiting.
const quietPolls = 15

func (t *trial) rest(in *instance, enough func() bool) state {
	quiet, progress, sampled := 0, 0, time.Now()
	t.await(func() bool {
		if enough() || in.Ended() || in.gate.holding() != "" {
			return true
		}
		// Polls are counted, and not time, since a starved instance is not waiting.
		if now := in.gate.progress(); now != progress {
			quiet, progress = 0, now
		} else if time.Since(sampled) >= pollInterval {
			if sampled = time.Now(); in.Asleep() {
				quiet++
			}
		}
		return quiet > quietPolls+int(t.startup/pollInterval)
	})
	t.must(t.look())
	switch {
	case in.gate.holding() != "":
		return isHeld
	case in.Ended():
		return exits
	case t.hasListened(in):
		return listens
	}
	return waits
}

// outcome lets an instance settle, and says how it did.
func (t *trial) outcome(in *instance) string {
	switch t.settle(in) {
	case listens:
		return "listens"
	case exits:
		return fmt.Sprint("exits with status ", in.Status())
	}
	return "waits"
}
