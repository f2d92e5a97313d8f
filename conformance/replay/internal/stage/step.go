//go:build linux && (amd64 || arm64)

package stage

import (
	"fmt"

	"github.com/solosock/solosock/conformance/internal/trap"
)

// A Step is a row of the tables in spec/protocol.md.
type Step string

// The steps of opening and closing, in their order.
const (
	OpenLock      Step = "open lock"
	Flock         Step = "flock"
	CheckLock     Step = "check lock"
	Record        Step = "record"
	Lstat         Step = "lstat"
	ProbeDatagram Step = "probe datagram"
	ProbeStream   Step = "probe stream"
	UnlinkStale   Step = "unlink stale"
	Create        Step = "create"
	Bind          Step = "bind"
	CheckBound    Step = "check bound"
	Chown         Step = "chown"
	Chmod         Step = "chmod"
	Listen        Step = "listen"

	FindHeir    Step = "find heir"
	CheckSocket Step = "check socket"
	UnlinkOwn   Step = "unlink own"
	CloseSocket Step = "close socket"
	Release     Step = "release"
	Unlock      Step = "unlock"
	CloseLock   Step = "close lock"
)

// The steps of a handover, which begins with FindHeir.
const (
	Offer       Step = "offer"
	KeepSpare   Step = "keep spare" // a lock copies the socket of its closing listener
	Receive     Step = "receive"
	CheckOffer  Step = "check offer"
	ListenAgain Step = "listen again" // the heir's listen, whose failure only drops the offer
	CheckSpare  Step = "check spare"
)

// The steps of waiting.
const (
	CheckQueue    Step = "check queue"
	MakeQueue     Step = "make queue"
	CreateDoorway Step = "create doorway"
	LockDoorway   Step = "lock doorway"
	Scan          Step = "scan"
	TakeTicket    Step = "take ticket"
	BecomeHeir    Step = "become heir"
	Touch         Step = "touch"
	CheckTicket   Step = "check ticket" // its own
	PollAddress   Step = "poll address"
	TestFile      Step = "test file"   // another waiter's
	RemoveFile    Step = "remove file" // another waiter's
	CloseAddress  Step = "close address"
	Leave         Step = "leave"
	RemoveQueue   Step = "remove queue"
)

const (
	// Explain is a look at the lock file that only adds detail to a refusal.
	Explain Step = "explain"
	// Stray is a call on the protocol's files for which it has no step.
	Stray Step = "stray"
)

// A Call is a paused system call on the protocol's files or sockets.
type Call struct {
	*trap.Call
	Step Step
	// Main is set on the one call at which the step takes effect. The rest prepare
	// or tidy, as socket and close do around a connect, and differ between languages.
	Main bool
}

func (c *Call) String() string { return fmt.Sprintf("%s (%s)", c.Step, c.Name) }

// Is reports whether c, which may be nil, is the main call of step.
func (c *Call) Is(step Step) bool { return c != nil && c.Main && c.Step == step }
