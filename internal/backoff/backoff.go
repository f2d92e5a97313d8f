// Package backoff spaces out retries.
package backoff

import (
	"context"
	"math/rand/v2"
	"time"
)

// PollLimit is the longest sleep of a call that polls for an event which it must not be
// slow to see. It bounds a takeover where nothing can wake the first in line.
const PollLimit = 50 * time.Millisecond

// A Backoff yields delays that double from a millisecond. The zero value is at the start.
type Backoff struct{ ceiling time.Duration }

// Next returns a delay of at most limit. It is drawn from the upper half of the
// current range, so that processes which failed together do not retry together.
func (b *Backoff) Next(limit time.Duration) time.Duration {
	b.ceiling = min(max(2*b.ceiling, time.Millisecond), limit)
	return b.ceiling - rand.N(b.ceiling/2+1)
}

// Restart goes back to the shortest delay.
func (b *Backoff) Restart() { b.ceiling = 0 }

// Sleep waits for d, or until ctx is done.
func Sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
