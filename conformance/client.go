package conformance

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In these cases C is a client, and D the daemon that it starts.

func testDialWaitsForAServer(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		c, a := impl.start(t, "C"), impl.other().start(t, "A")
		c.waitsInVain(dialling(path), "nobody listens there")
		holdsOnly(t, dir)
		check(t, makeStale(path))
		c.send(dialling(path))
		a.waitsInVain(dialling(path), "nobody listens there")
		a.opens(path)
		c.getsGreeting("A")
	})
}

func testDialRefusesWhatWaitingCannotMend(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		s, c := newSite(t), impl.start(t, "C")
		write(t, s.path, "data")
		unchanged := watch(t, s.path)
		for _, r := range []peer.Request{dialling(s.path), s.startingPeer(impl), s.upgrading(impl, "2")} {
			c.refuses(r, refusal{"not-socket", "dialling " + s.path + ": not a socket"})
			r.Path = new(string)
			c.refuses(r, invalidPath("", "it is empty; give a file path such as /run/app/app.sock"))
		}
		unchanged()
		s.hasStarted(0)
	})
}

func testClientStartsADaemonOnlyIfNobodyServes(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		s, c := newSite(t), first.start(t, "C")
		check(t, makeStale(s.path))
		noneLeft := c.watchDescriptors(s.dir)
		c.isGreeted(s.startingPeer(second), "D")
		lockIsFree(t, s.path+".start")
		c.isGreeted(s.startingPeer(second), "D")
		s.hasStarted(1)

		check(t, unix.Kill(s.starts()[0], unix.SIGKILL))
		hasEnded(t, s.starts()[0])
		eventually(t, func() error { // its other threads may outlive the first
			if connect(s.path) == nil {
				return fmt.Errorf("%s is still served", s.path)
			}
			return nil
		})
		noneLeft()
		c.isGreeted(s.startingPeer(second), "D")
		s.hasStarted(2)
	})
}

func testClientSaysWhyTheDaemonFailed(t *testing.T) {
	const exited = "exited before it served: "
	each(t, func(t *testing.T, impl implementation) {
		for _, c := range []struct{ name, step, want string }{
			{"in silence", "exit 3", exited + "exit status 3"},
			{"white space", `printf ' \n'; exit 3`, exited + "exit status 3"},
			{"both outputs", "echo one; echo two >&2; echo three; exit 1", exited + `exit status 1; it wrote: one\ntwo\nthree`},
			{"escaped", `printf '\033[2J\t\302\233é\377!'; exit 1`, exited + `exit status 1; it wrote: \x1b[2J\t\x9bé` + "\ufffd!"},
			{"bounded", `printf '%0200000d' 0; printf end; exit 1`, exited + "exit status 1; it wrote: " + strings.Repeat("0", 1021) + "end"},
			{"cut inside a character", `printf 'é%01023d' 0; exit 1`, exited + "exit status 1; it wrote: \ufffd" + strings.Repeat("0", 1023)},
			{"status 0", "echo usage", "exited with status 0 before it served; check that it listens on this path, " +
				"and does not fork into the background; it wrote: usage"},
			{"refused", impl.other().serving(peer.Open("", "D")), exited + "exit status 1; it wrote: " +
				invalidPath("", "it is empty; give a file path such as /run/app/app.sock").message},
		} {
			t.Run(c.name, func(t *testing.T) {
				s := newSite(t)
				impl.start(t, "C").failsWith(s.starting(c.step), "the daemon for "+s.path+" "+c.want)
				s.hasStarted(1)
				lockIsFree(t, s.path+".start")
			})
		}
	})
}

func testClientNamesTheSignalThatEndedTheDaemon(t *testing.T) {
	needClaims(t, peer.Codes)
	each(t, func(t *testing.T, impl implementation) {
		s := newSite(t)
		got := impl.start(t, "C").call(s.starting("kill -9 $$")).Message
		if start := "the daemon for " + s.path + " exited before it served: signal: "; got != start+"killed" {
			equal(t, "message", got, start+"SIGKILL")
		}
	})
}

func testClientSaysWhyItCouldNotStartTheDaemon(t *testing.T) {
	needClaims(t, peer.Codes)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		r := dialling(path)
		r.Daemon = []string{dir + "/missing"}
		got := impl.start(t, "C").call(r).Message
		if !strings.HasPrefix(got, "starting the daemon for "+path+": ") || !strings.Contains(got, unix.ENOENT.Error()) {
			t.Fatalf("got %q, want a program that is missing", got)
		}
		lockIsFree(t, path+".start")
	})
}

// C starts D; A takes the lock; D exits; A listens.
func testClientWaitsForWhoeverBeatItsDaemon(t *testing.T) {
	needLocalRecords(t)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		s, c, a := newSite(t), impl.start(t, "C"), impl.other().start(t, "A")
		c.send(s.startingPeer(impl, atGate))
		daemon := s.awaitStart(1)
		a.must(peer.Lock(s.path))
		s.openGate()
		hasEnded(t, daemon)
		a.waitsInVain(dialling(s.path), a.asHolder()+" holds the lock but does not accept")
		a.must(peer.Listen("A"))
		c.getsGreeting("A")
		s.hasStarted(1)
	})
}

// A has let go of the path but still has its state, for which D waits.
func testClientWaitsForADaemonThatWaitsForItsState(t *testing.T) {
	needProgram(t, "flock")
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		s, c, a := newSite(t), impl.start(t, "C"), impl.other().start(t, "A")
		a.must(peer.Lock(s.dir + "/state"))
		a.opens(s.path)
		a.must(peer.Close())
		c.send(s.startingPeer(impl, `flock "$site/state.lock" true`))
		s.awaitStart(1)
		equal(t, "C was answered", c.answered("dial"), false)
		a.must(peer.Unlock())
		c.getsGreeting("D")
		s.hasStarted(1)
	})
}

// Each of these puts something in a client's way, and returns how that is described.
var hindrances = map[string]func(*testing.T, *site, implementation) string{
	"a holder": func(t *testing.T, s *site, impl implementation) string {
		needLocalRecords(t)
		a := impl.start(t, "A")
		a.must(peer.Lock(s.path))
		return a.asHolder() + " holds the lock but does not accept"
	},
	"a holder with no record": func(t *testing.T, s *site, _ implementation) string {
		t.Cleanup(holdLock(t, s.path))
		needLockTable(t, s.path)
		return fmt.Sprintf("pid %d on %s holds the lock but does not accept", os.Getpid(), hostname)
	},
	"a socket that does not listen": func(t *testing.T, s *site, _ implementation) string {
		needSilentProbe(t)
		bound(t, s.path, unix.SOCK_STREAM)
		return "its socket does not accept"
	},
	"a full backlog": func(t *testing.T, s *site, _ implementation) string {
		needLinux(t, "a full backlog that does not look stale")
		needSilentProbe(t)
		overloaded(t, s.path)
		return "its socket does not accept"
	},
	"a standby": func(t *testing.T, s *site, _ implementation) string {
		plant(t, s.path, ticketName(1))
		return "a standby is queued but has not taken over (waiters: 1)"
	},
}

func testClientSaysWhatItWaitedFor(t *testing.T) {
	needClaims(t, peer.Codes, peer.Record)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for name, hinder := range hindrances {
			t.Run(name, func(t *testing.T) {
				s, c := newSite(t), impl.start(t, "C")
				start := time.Now()
				what := hinder(t, s, impl.other())
				got := c.runsOut(s.startingPeer(impl, atGate), brief)
				if name == "a standby" && !strings.HasPrefix(got, what) {
					excuse(t, start)
				}
				isReason(t, got, what)
				s.hasStarted(0)
				lockIsFree(t, s.path+".start")
			})
		}
	})
}

func testSlowDaemonIsNamedAndSpared(t *testing.T) {
	needClaims(t, peer.Codes, peer.Record)
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		s, c := newSite(t), impl.start(t, "C")
		what := "nobody listens there" // a starved client can run out before it starts anything
		for budget := brief; strings.HasPrefix(what, "nobody") && budget < peer.Patience/4; budget *= 2 {
			what = c.runsOut(s.startingPeer(impl, atGate), budget)
		}
		isReason(t, what, fmt.Sprintf("the daemon that was started (pid %d) has not taken the path", s.awaitStart(1)))
		s.openGate()
		c.isGreeted(dialling(s.path), "D")
		s.hasStarted(1)
	})
}

func testShortestBudgetIsEnoughForOneTry(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		s, c := newSite(t), impl.start(t, "C")
		impl.other().start(t, "A").must(peer.Open(s.path, "A").WithVersion("1"))
		for _, r := range []peer.Request{dialling(s.path), s.startingPeer(impl), s.upgrading(impl, "1")} {
			c.isGreeted(r.WithTimeout(time.Millisecond), "A")
		}
	})
}

// C waits a third of its budget for the turn, a third for a holder, and the rest for its daemon.
// The daemon is let through a third too late, which a budget for each wait would have allowed.
func testAllWaitingSharesOneBudget(t *testing.T) {
	const budget = 2400 * time.Millisecond
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		var reply peer.Reply
		c := impl.start(t, "C")
		for range 5 { // a starved client may look once more, and find the daemon
			s := newSite(t)
			releaseTurn, releaseLock := holdLock(t, s.path+".start"), holdLock(t, s.path)
			c.send(s.startingPeer(impl, atGate).WithTimeout(budget))
			for _, step := range []func(){releaseTurn, releaseLock, func() {}, s.openGate} {
				time.Sleep(budget / 3)
				step()
			}
			if reply = c.await("dial"); notServed.MatchString(reply.Message) || !reply.OK && !claimed(peer.Codes) {
				return
			}
		}
		t.Fatalf("got %v, want the time to run out", reply)
	})
}
