//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

var bothSides = slices.Concat(holders, heirs)

// sweep rehearses each form to learn its calls in language, and runs test for each call
// that is wanted. The test plays its handover through at, which brings on the mishap before that call.
func sweep(t *testing.T, tr *troupe, language string, forms []form, wanted func(*stage.Call) bool, test func(h *handover, at func(mishap func()))) (runs int) {
	for _, f := range forms {
		var calls []*stage.Call
		t.Run(f.name+"/rehearsal", func(t *testing.T) {
			h := tr.handover(t, f, language, 0)
			h.play(func(int) {})
			h.heirServes(true)
			h.end()
			calls = h.subject.calls
		})
		for i, c := range calls {
			if !wanted(c) {
				continue
			}
			t.Run(fmt.Sprintf("%s/%d %s", f.name, i, c), func(t *testing.T) {
				h := tr.handover(t, f, language, i)
				test(h, func(mishap func()) {
					h.play(func(n int) {
						if n != i {
							return
						}
						if got := h.subject.At; got.String() != c.String() {
							t.Fatalf("call %d is %s, and was %s in rehearsal", i, got, c)
						}
						mishap()
					})
					if len(h.subject.calls) <= i {
						t.Fatalf("it made only %d calls", len(h.subject.calls))
					}
				})
				h.end()
				runs++
			})
		}
	}
	return runs
}

func everyCall(*stage.Call) bool { return true }

// past reports whether the main call of step has run, in a side that is paused.
func (s *side) past(step stage.Step) bool {
	return slices.ContainsFunc(s.calls, func(c *stage.Call) bool { return c != s.At && c.Is(step) })
}

// decidedBy reports whether no handover can do without c. Receive may look at the offered
// socket's name with the same call as check offer, so only a step's last call counts.
func (s *side) decidedBy(c *stage.Call) bool {
	later := s.calls[slices.Index(s.calls, c)+1:]
	return slices.ContainsFunc([]stage.Step{stage.Offer, stage.Receive, stage.CheckOffer, stage.ListenAgain, stage.CheckSpare}, c.Is) &&
		!slices.ContainsFunc(later, func(again *stage.Call) bool { return again.Is(c.Step) })
}

func (s *side) endedWith(want outcome) {
	s.Helper()
	if s.failure != want {
		s.Fatalf("%s ended with\n     %q\nwant %q", s.form.name, s.failure, want)
	}
}

// Where a runtime copies or adopts a socket, and how often a waiter looks, is its own business.
var unordered = []stage.Step{stage.KeepSpare, stage.Listen, stage.CheckQueue, stage.Scan, stage.CheckTicket, stage.PollAddress}

// Before every call of one side, a third instance tries to start and is refused.
func TestHandoverKeepsOrderAndExcludes(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for turn, f := range bothSides {
			t.Run(f.name, func(t *testing.T) {
				h := tr.handover(t, f, language, turn)
				rival := h.enter(language)
				h.play(func(int) { h.keepsOut(rival) })
				var steps []stage.Step
				for _, c := range h.subject.calls {
					if c.Main && !slices.Contains(unordered, c.Step) {
						steps = append(steps, c.Step)
					}
				}
				if steps = slices.Compact(steps); !slices.Equal(steps, f.steps) && (f.orSteps == nil || !slices.Equal(steps, f.orSteps)) {
					t.Fatalf("the steps were\n     %q\nwant %q", steps, f.steps)
				}
				h.holder.endedWith(outcome{})
				h.heirServes(true)
				h.end()
			})
		}
	})
}

// A is paused in its close, and a client connects that it does not accept.
// B tries the lock, if A has it, and is refused.
// A is killed.
// B serves: that client too, if the offer was sent.
func TestHolderKilledBeforeEveryCall(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		kept := 0
		kills := sweep(t, tr, language, holders, everyCall, func(h *handover, at func(func())) {
			var offered bool
			h.holder.Deafen()
			at(func() {
				offered = h.holder.past(stage.Offer)
				if !h.holder.past(stage.Unlock) {
					h.heir.proceed()
					h.heir.runTo(func(c *stage.Call) bool { return c.Is(stage.Flock) || c.Is(stage.CheckLock) })
					if h.heir.At.Is(stage.CheckLock) {
						h.Fatal("the heir got the lock before the holder let go")
					}
				}
				h.connect()
				check(h.T, h.holder.Kill())
			})
			h.heirServes(offered)
			if offered {
				kept++
			}
		})
		figure(t, "%s: the heir served after %d kills of the holder, and a queued client after the %d that followed the offer", language, kills, kept)
	})
}

func TestHeirKilledBeforeEveryCall(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		killHeir := func(h *handover, at func(func())) {
			at(func() { check(h.T, h.heir.Kill()) })
			h.holder.endedWith(outcome{})
		}
		own := sweep(t, tr, language, heirs, everyCall, killHeir)
		// After the offer, a holder's calls do not depend on the heir.
		finding := func(c *stage.Call) bool { return c.Step == stage.FindHeir || c.Step == stage.Offer }
		others := sweep(t, tr, language, holders[:1], finding, killHeir)
		figure(t, "%s: the next start succeeded after %d kills of an heir at its own calls, and %d at the holder's", language, own, others)
	})
}

func TestErrnoFromEveryCallOfAHandover(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		named, ordinary := 0, 0
		errnos := sweep(t, tr, language, bothSides, everyCall, func(h *handover, at func(func())) {
			var c *stage.Call
			var errno unix.Errno
			at(func() {
				if c = h.subject.At; len(plausible[c.Op]) == 0 {
					h.Fatalf("no errno is listed for %s", c)
				}
				errno = plausible[c.Op][0]
				h.subject.fail(errno)
			})
			// The steps that a handover shares with opening and closing fail as they do there.
			if messages[c.Step] != "" && (!dispensable(c) || h.subject.failure != outcome{}) {
				h.subject.endedWith(failed(c.Step, h.path, h.subject.cause(c, errno)))
				named++
				if h.subject == h.heir {
					return
				}
			} else {
				h.subject.endedWith(outcome{})
			}
			inherited := h.heir.Reply.Inherited
			if inherited && h.subject.decidedBy(c) {
				h.Fatal("the socket was inherited all the same")
			}
			if !inherited {
				ordinary++
			}
			h.heirServes(inherited)
		})
		figure(t, "%s: nothing was left held after %d errnos in a handover: %d reported by step, %d an ordinary start, %d with no effect on it",
			language, errnos, named, ordinary, errnos-named-ordinary)
	})
}

func TestInterruptedHandoverGoesOn(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		runs := sweep(t, tr, language, bothSides, interruptible, func(h *handover, at func(func())) {
			at(func() {
				c := h.subject.At
				h.subject.fail(unix.EINTR)
				// A failed close leaves /dev/null at that number, unless it is closed again.
				if c.Op == trap.Close && trap.Target(h.subject.PID(), c.FD()) != os.DevNull {
					h.Fatal("it closed the descriptor twice")
				}
			})
			h.heirServes(true)
		})
		figure(t, "%s: the socket was inherited after each of %d interrupted calls", language, runs)
	})
}
