//go:build linux && (amd64 || arm64)

package core

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"
)

// socketName is the last part of every trial's path.
const socketName = "d.sock"

// A trial is one run of a check. Its methods are the verbs that checks are written in.
type trial struct {
	*subject
	Try
	dir, path string
	cleanups  []func()

	mu        sync.Mutex // the instances' traps look at the path too
	instances []*instance
	sockets   []*socket
	stranger  error // set if a process outside every instance listens
}

// An ending is the panic that leaves a trial early, as t.Fatal leaves a test.
type ending struct{ err error }

var errNoSuchTrial = errors.New("the check has no trial of this number")

// try runs trial n of a check, if there is one, and leaves no process or file of it.
func (s *subject) try(c check, n int) (try Try, made bool) {
	t := &trial{subject: s, Try: Try{Check: c.name, N: n, Tests: c.tests, Broke: map[Guarantee]string{}}}
	defer func() {
		left := recover()
		t.clean()
		if end, ok := left.(ending); ok {
			t.Err = end.err
		} else if left != nil {
			panic(left)
		}
		try, made = t.Try, !errors.Is(t.Err, errNoSuchTrial)
	}()
	dir, err := os.MkdirTemp(s.Dir, "")
	t.must(err)
	t.dir, t.path = dir, dir+"/"+socketName
	c.run(t)
	return
}

func (t *trial) clean() {
	for _, in := range t.instances {
		in.discard()
	}
	for _, s := range t.sockets {
		_ = s.pin.Close()
	}
	for _, cleanup := range t.cleanups {
		cleanup()
	}
	_ = os.RemoveAll(t.dir)
}

func (t *trial) abort(format string, args ...any) { panic(ending{fmt.Errorf(format, args...)}) }

func (t *trial) must(err error) {
	if err != nil {
		panic(ending{err})
	}
}

// need ends the series unless this trial can be made.
func (t *trial) need(possible bool) {
	if !possible {
		panic(ending{errNoSuchTrial})
	}
}

// nth returns the row of a table that this trial is for.
func nth[T any](t *trial, table []T) T {
	t.need(t.N <= len(table))
	return table[t.N-1]
}

// tell adds a step to the trial's story.
func (t *trial) tell(format string, args ...any) {
	t.Steps = append(t.Steps, fmt.Sprintf(format, args...))
}

// broke records what was seen, if the check is a test of that guarantee.
func (t *trial) broke(g Guarantee, format string, args ...any) {
	if slices.Contains(t.Tests, Mixed) {
		g = Mixed
	}
	if slices.Contains(t.Tests, g) && t.Broke[g] == "" {
		t.Broke[g] = fmt.Sprintf(format, args...)
	}
}

// await watches the path until condition holds, and reports false if the time-out comes first.
func (t *trial) await(condition func() bool) bool {
	return t.awaitUntil(time.Now().Add(t.Timeout), condition)
}

const pollInterval = 10 * time.Millisecond

func (t *trial) awaitUntil(deadline time.Time, condition func() bool) bool {
	for pause := time.Millisecond; ; pause = min(2*pause, pollInterval) {
		t.must(t.ctx.Err())
		late := time.Now().After(deadline)
		t.must(t.look())
		if met := condition(); met || late {
			return met
		}
		time.Sleep(pause)
	}
}
