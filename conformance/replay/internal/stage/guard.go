//go:build linux && (amd64 || arm64)

package stage

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A guardState is what a classifier knows of a guard, whose repairs bind a second socket
// while the first still serves.
type guardState struct {
	running   bool     // from the request until the listener begins to close
	serving   string   // the socket that clients are accepted from
	retired   []string // those that it has replaced
	abandoned bool     // it has closed a socket whose check failed, so a probe is next
}

// guardAnswered follows a guard through the main call of step, which comes after k.last.
func (k *classifier) guardAnswered(step Step, errno unix.Errno) {
	g := &k.guard
	g.abandoned = step == CloseSocket && k.last == CheckBound
	switch {
	case !g.running:
	case step == Listen && errno == 0:
		g.retired, g.serving = append(g.retired, g.serving), k.server
	case step == FindHeir:
		g.running, k.server, k.bound = false, g.serving, true
	}
}

// standsAside reports whether calls on socket are no part of a repair. Runtimes make them
// on other threads, at any moment.
func (k *classifier) standsAside(socket string) bool {
	g := &k.guard
	return slices.Contains(g.retired, socket) || g.running && socket == g.serving && socket != k.server
}

func (in *Instance) retired(socket string) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.Contains(in.names.guard.retired, socket)
}

// Guarding reports whether the peer is paused in its guard.
func (in *Instance) Guarding() bool { return in.At != nil && in.op == "guard" }

// BeginClose is Begin for a close, where the peer may be paused in its guard. A close waits
// for the guard's round, and more rounds may come before it is heard. So each check of the
// socket is failed until then, which changes nothing.
func (in *Instance) BeginClose() error {
	if in.At == nil {
		return in.Begin(peer.Close())
	}
	in.mu.Lock()
	in.names.request = "close"
	in.mu.Unlock()
	in.op = "close"
	err := in.peer.Send(peer.Close())
	for err == nil && in.At != nil && !in.At.Is(FindHeir) {
		if in.At.Is(CheckSocket) {
			err = in.Fail(unix.EACCES)
		} else {
			err = in.Run()
		}
	}
	in.guardEnds = true
	return err
}
