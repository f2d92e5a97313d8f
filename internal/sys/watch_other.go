//go:build !linux

package sys

import (
	"context"
	"time"
)

// A Watcher has no close events to wait for on these systems, so waiters poll.
type Watcher struct{}

func (*Watcher) Watch(string) (fresh bool)                         { return false }
func (*Watcher) Watching() bool                                    { return false }
func (*Watcher) Sleep(context.Context, time.Duration) (woken bool) { return false }
func (*Watcher) Stop()                                             {}
func (*Watcher) Close()                                            {}
