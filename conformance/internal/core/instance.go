//go:build linux && (amd64 || arm64)

package core

import (
	"slices"
	"strings"
	"syscall"

	"github.com/solosock/solosock/conformance/internal/family"
	"github.com/solosock/solosock/conformance/internal/trap"
)

// An instance is one run of a daemon's command.
type instance struct {
	*family.Family
	name       string
	output     tail
	trap       *trap.Trap // nil where calls cannot be held
	gate       gate
	terminated bool
}

// start runs a command on the trial's path.
func (t *trial) start(command []string) *instance { return t.launch(command, 0) }

// launch is start, for an instance that is to be held before its nth step, unless n is 0.
func (t *trial) launch(command []string, n int) *instance {
	t.mu.Lock() // its first step must find it listed
	defer t.mu.Unlock()
	in := &instance{name: string(rune('A' + len(t.instances)%26))}
	if slices.Equal(command, t.Rival) {
		in.name += " (solosock)"
	}
	in.gate.arm(n)
	var argv []string
	for _, word := range command {
		argv = append(argv, strings.ReplaceAll(word, Placeholder, t.path))
	}
	var err error
	if t.trapped {
		in.trap, err = trap.New(func(c *trap.Call) { t.intercept(in, c) })
		t.must(err)
		argv = in.trap.Command(argv...)
	}
	in.Family, err = family.Start(argv, &in.output)
	t.must(err)
	t.instances = append(t.instances, in)
	return in
}

func (in *instance) discard() {
	in.Kill()
	if in.trap != nil {
		_ = in.trap.Close() // it fails if the instance was killed before its first call
	}
}

// owner starts an instance that nothing opposes, and returns once it listens.
func (t *trial) owner(command []string) *instance {
	in := t.start(command)
	inTime := t.await(func() bool { return t.hasListened(in) || in.Ended() })
	switch {
	case !inTime:
		in.Kill()
		t.abort("the daemon was still running after %v, but never listened on the path that it was given%s", t.Timeout, &in.output)
	case !t.hasListened(in):
		t.abort("the daemon exited with status %d, and never listened on the path that it was given%s", in.Status(), &in.output)
	}
	t.tell("%s starts, and listens", in.name)
	return in
}

// challenger starts an instance that may be refused, and lets it settle.
func (t *trial) challenger(command []string) *instance {
	in := t.start(command)
	t.tell("%s starts, and %s", in.name, t.outcome(in))
	return in
}

func (t *trial) crash(in *instance) {
	in.Kill()
	t.tell("%s is killed with SIGKILL", in.name)
}

func (t *trial) stop(in *instance) {
	if !t.await(func() bool { in.Signal(syscall.SIGSTOP); return in.Stopped() }) {
		t.abort("the daemon did not stop within %v of SIGSTOP", t.Timeout)
	}
	t.tell("%s is stopped with SIGSTOP", in.name)
}

func (t *trial) terminate(in *instance) {
	in.terminated = true
	in.Signal(syscall.SIGTERM)
}

// close asks an instance to end, and waits until it has.
func (t *trial) close(in *instance) {
	t.terminate(in)
	t.awaitExit(in)
	t.tell("%s is sent SIGTERM, and exits", in.name)
}

func (t *trial) awaitExit(in *instance) {
	if !t.await(in.Ended) {
		in.Kill()
		t.abort("the daemon was still running %v after SIGTERM%s", t.Timeout, &in.output)
	}
}
