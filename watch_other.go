//go:build !linux

package solosock

import (
	"context"
	"time"

	"github.com/solosock/solosock/internal/backoff"
)

// A watcher has no close events to wait for on these systems, so waiters poll.
type watcher struct{}

func maxWatchers() int { return 0 }

func (*watcher) watchLock(string) (fresh bool)  { return false }
func (*watcher) watchEntry(string) (fresh bool) { return false }
func (*watcher) watching() bool                 { return false }
func (*watcher) stop()                          {}
func (*watcher) close()                         {}

func (*watcher) sleep(ctx context.Context, d time.Duration) (woken bool) {
	backoff.Sleep(ctx, d)
	return false
}
