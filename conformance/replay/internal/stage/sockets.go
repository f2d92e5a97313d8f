//go:build linux && (amd64 || arm64)

package stage

import (
	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// newSocket names a socket call after the step that can come next.
func (k *classifier) newSocket(c *trap.Call) Step {
	const typeMask = 0xf // the rest are flags
	switch {
	case c.Args[0] != unix.AF_UNIX:
		return ""
	case c.Args[1]&typeMask == unix.SOCK_DGRAM:
		return ProbeDatagram
	case k.probing:
		return ProbeStream
	case k.closing():
		return FindHeir
	case k.token != "" && !k.owner:
		return BecomeHeir
	}
	return Create
}

// onSocket names a call on a socket's descriptor. Accept and recvmsg bring sockets that
// no earlier call has shown, so the kernel is asked what those are.
func (k *classifier) onSocket(c *trap.Call) (Step, bool) {
	if k.standsAside(c.File) {
		return "", false
	}
	switch c.File {
	case k.probe:
		return k.last, false
	case k.server:
		return k.onServer(c)
	}
	s, err := examine(k.pid, c.FD())
	switch {
	case err != nil: // the peer was killed
	case k.isAddress(s.peer) && c.Op == trap.Send:
		return Offer, true
	case k.isAddress(s.peer) && k.last == Offer:
		return Offer, false
	case k.isAddress(s.peer):
		return FindHeir, false
	case k.isAddress(s.name):
		return k.onAddress(c, s.state)
	case s.name == k.path && s.state == Listening:
		k.server, k.bound = c.File, true
		return k.onServer(c)
	case s.state == Unbound && (k.newest == FindHeir || k.newest == BecomeHeir):
		return k.newest, false
	case c.Op == trap.Chmod:
		k.server = c.File
		return Create, true
	}
	return "", false // a connection that it serves, or the runtime's own
}

// onAddress names a call on an heir's listener, or on a connection to that.
func (k *classifier) onAddress(c *trap.Call, state State) (Step, bool) {
	switch {
	case state == Connected || c.Op == trap.Accept && k.owner:
		return Receive, c.Op == trap.Receive
	case c.Op == trap.Accept:
		return PollAddress, true
	case c.Op == trap.Close:
		return CloseAddress, false
	}
	return BecomeHeir, c.Op == trap.Listen
}

// onServer names a call on the socket that is, or is to be, at the path.
func (k *classifier) onServer(c *trap.Call) (Step, bool) {
	switch {
	case c.Op == trap.Accept:
		return "", false
	case c.Op == trap.Chmod:
		return Create, true
	case !k.bound:
		return Create, false
	case c.Op == trap.Close && len(descriptors(k.pid, func(target string) bool { return target == k.server })) == 1:
		return CloseSocket, true
	case k.last == Receive:
		return Receive, false
	case k.last == CheckOffer:
		return ListenAgain, c.Op == trap.Listen
	case k.closing() && c.Op == trap.Dup:
		return KeepSpare, true
	case k.closing() || k.last == CheckSocket || k.last == UnlinkOwn:
		return CloseSocket, false
	}
	// Runtimes listen again, and duplicate the descriptor, as they adopt a socket.
	return Listen, c.Op == trap.Listen && k.last != Listen
}
