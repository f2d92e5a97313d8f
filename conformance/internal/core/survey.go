//go:build linux && (amd64 || arm64)

package core

import (
	"context"
	"fmt"
	"time"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// A subject is the daemon under test, and what its first runs showed.
type subject struct {
	Plan
	ctx context.Context

	trapped  bool          // its system calls can be held
	startup  time.Duration // how long it took to listen
	closes   bool          // it exits on SIGTERM
	restarts bool          // it starts at once on the aged files of a crash
	limits   []string
}

// survey runs the daemon unopposed, so that no trial mistakes a daemon that does not work for one that refuses.
func (s *subject) survey() error {
	unsupported := trap.Supported()
	if s.trapped = unsupported == nil; !s.trapped {
		s.limits = append(s.limits, fmt.Sprintf("No race or crash was staged at a system call: %v.", unsupported))
	}
	try, _ := s.try(check{run: func(t *trial) {
		began := time.Now()
		a := t.owner(s.Command)
		s.startup = time.Since(began)

		beside, _ := s.try(check{run: func(t *trial) {
			t.crash(t.owner(s.Command))
			t.age()
			s.restarts = t.settle(t.start(s.Command)) == listens
		}}, 1)
		if beside.Err != nil {
			t.abort("beside a copy on another path, %w\ntrials run side by side, so give each copy its own port and state, as in --data %s.data", beside.Err, Placeholder)
		}

		t.terminate(a)
		if s.closes = t.await(a.Ended); !s.closes {
			s.limits = append(s.limits, fmt.Sprintf("Closing was not tried: the daemon was still running %v after SIGTERM.", s.Timeout))
		}
	}}, 1)
	return try.Err
}
