//go:build linux && (amd64 || arm64)

package replay

import (
	"os"
	"slices"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A form is one way for one side to go through a handover.
type form struct {
	name string
	// start has the requests that make a holder serve. An heir has none.
	start func(path string) []peer.Request
	// requests are its part in the handover.
	requests func(path string) []peer.Request
	// steps is the order that the protocol prescribes for their main calls.
	steps []stage.Step
	// orSteps is another order that it allows.
	orSteps []stage.Step
}

var (
	offering  = []stage.Step{stage.FindHeir, stage.Offer}
	lettingGo = []stage.Step{stage.CloseSocket, stage.Unlock, stage.CloseLock}
	receiving = []stage.Step{stage.BecomeHeir, stage.Flock, stage.CheckLock, stage.Receive, stage.CheckOffer, stage.ListenAgain}
	leaving   = []stage.Step{stage.CloseAddress, stage.Leave, stage.RemoveQueue}
)

func opens(path string) []peer.Request { return []peer.Request{peer.Open(path, "A")} }

var holders = []form{
	{
		name:     "close",
		start:    opens,
		requests: func(string) []peer.Request { return []peer.Request{peer.Close()} },
		steps:    slices.Concat(offering, lettingGo),
	},
	{
		name:     "drain",
		start:    opens,
		requests: func(string) []peer.Request { return []peer.Request{peer.Drain(), peer.Close()} },
		steps:    slices.Concat(offering, lettingGo),
		orSteps:  slices.Concat(offering, offering, lettingGo), // the drained socket became a spare
	},
	{
		name:     "close, then unlock",
		start:    func(path string) []peer.Request { return []peer.Request{peer.Lock(path), peer.Listen("A")} },
		requests: func(string) []peer.Request { return []peer.Request{peer.Close(), peer.Unlock()} },
		steps:    slices.Concat(offering, offering, lettingGo),
	},
}

var heirs = []form{
	{
		name:     "wait",
		requests: func(path string) []peer.Request { return []peer.Request{peer.Wait(path, "B")} },
		steps:    slices.Concat(receiving, []stage.Step{stage.CheckSpare}, leaving),
	},
	{
		name:     "take over, then listen",
		requests: func(path string) []peer.Request { return []peer.Request{peer.TakeOver(path), peer.Listen("B")} },
		steps:    slices.Concat(receiving, leaving, []stage.Step{stage.CheckSpare}),
	},
}

// A side is one of the two instances in a handover.
type side struct {
	actor
	form form
	// calls lists those that it has come to and that count.
	calls []*stage.Call
	// failure is how its last failed request ended.
	failure outcome
}

// counts reports whether c comes in every run. A heartbeat depends on the clock, and a
// scan takes more reads when a signal cuts one short.
func (s *side) counts(c *stage.Call) bool {
	readsOn := c.Op == trap.List && len(s.calls) > 0 && s.calls[len(s.calls)-1].Op == trap.List
	return c.Step != stage.Touch && !readsOn
}

// A handover is one run of this script, in which a test can intervene before any call:
//
// A serves.
// B queues, becomes the heir, and is paused before it tries the lock.
// A hands over and lets go.
// A client connects, if it can.
// B goes on until it serves.
type handover struct {
	*scene
	holder, heir *side
	subject      *side // the one of them whose calls are swept
	client       *peer.Client
	turn         int
}

// handover casts the subject in form f and language. The other side's language takes
// turns, and so does its form if it is the heir.
func (tr *troupe) handover(t *testing.T, f form, language string, turn int) *handover {
	h := &handover{scene: tr.scene(t), turn: turn}
	h.subject = &side{actor: h.enter(language), form: f}
	other := &side{actor: h.enter(languages[turn%len(languages)])}
	if f.start != nil {
		h.holder, h.heir, other.form = h.subject, other, heirs[turn%len(heirs)]
	} else {
		h.holder, h.heir, other.form = other, h.subject, holders[0]
	}
	return h
}

// play runs the script. Before each call of the subject it calls intervene with the
// call's number, and then lets the call run unless that has answered it or killed the subject.
func (h *handover) play(intervene func(i int)) {
	h.Helper()
	const mostCalls = 500
	advance := func(s *side, stop func(*stage.Call) bool) {
		for s.At != nil && !stop(s.At) {
			// An heir that leaks the offered socket finds it live, and would wait for ever.
			if len(s.calls) > mostCalls {
				h.Fatalf("%s has made %d calls and is not done", s.form.name, mostCalls)
			}
			c := s.At
			h.beat()
			if s.counts(c) {
				if s.calls = append(s.calls, c); s == h.subject {
					intervene(len(s.calls) - 1)
				}
			}
			if s.At == c {
				s.proceed()
			}
		}
		if s.At == nil && !s.Dead() && !s.Reply.OK {
			s.failure = outcome{s.Reply.Code, s.Reply.Message}
		}
	}
	never := func(*stage.Call) bool { return false }

	for _, r := range h.holder.form.start(h.path) {
		h.holder.do(r)
	}
	requests := h.heir.form.requests(h.path)
	h.heir.begin(requests[0])
	h.heir.pauseAt(stage.TakeTicket)
	h.heir.proceed()
	advance(h.heir, func(c *stage.Call) bool { return c.Is(stage.Flock) })

	for _, r := range h.holder.form.requests(h.path) {
		if !h.holder.Dead() {
			h.holder.begin(r)
			advance(h.holder, never)
		}
	}
	h.connect()

	advance(h.heir, never)
	for _, r := range requests[1:] {
		if !h.heir.Dead() && h.heir.Reply.OK {
			h.heir.begin(r)
			advance(h.heir, never)
		}
	}
}

// beat stands in for the heartbeat of an heir that is paused.
func (h *handover) beat() {
	for _, ticket := range h.queued("t.*") {
		check(h.T, os.Chtimes(ticket, time.Time{}, time.Now()))
	}
}

// connect queues a client, unless there is one already or nobody listens.
func (h *handover) connect() {
	if h.client != nil {
		return
	}
	if client, err := peer.Dial(h.path); err == nil {
		h.client = client
		h.Cleanup(func() { check(h.T, client.Close()) })
	}
}

// heirServes checks that the heir alone has the path. If it inherited the socket, it must
// also serve the client that was queued there.
func (h *handover) heirServes(inherited bool) {
	h.Helper()
	if r := h.heir.Reply; !r.OK || r.Inherited != inherited || inherited && r.ReplacedStale {
		h.Fatalf("the heir was told %s, want inherited %v", r, inherited)
	}
	if inherited {
		if h.client == nil {
			h.Fatal("a client was refused during the handover")
		}
		if got, err := h.client.ReadLine(); got != "B" {
			h.Fatalf("the queued client reached %q (%v), want B", got, err)
		}
		check(h.T, h.client.CloseWrite())
	}
	h.serves("B")
	h.keepsOut(h.enter(h.heir.language))
}

// keepsOut checks that a starter is refused.
func (s *scene) keepsOut(rival actor) {
	s.Helper()
	rival.begin(peer.Open(s.path, "rival"))
	check(s.T, rival.Finish())
	if code := rival.Reply.Code; code != "locked" && code != "live" {
		s.Fatalf("a third instance was told %s", rival.Reply)
	}
}

// end has the heir let go. Neither side may then have anything open, and the next start must succeed.
func (h *handover) end() {
	h.Helper()
	if !h.heir.Dead() {
		if h.heir.Reply.OK {
			h.heir.do(peer.Close())
		}
		if h.heir.Reply.Op != "take-over" && len(h.heir.form.requests(h.path)) > 1 {
			h.heir.do(peer.Unlock())
		}
	}
	h.holder.holdsNothing()
	h.heir.holdsNothing()
	h.startsAfresh(languages[(h.turn+1)%len(languages)])
}
