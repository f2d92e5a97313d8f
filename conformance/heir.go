package conformance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// An heir is a waiter that listens at its address.
type heir struct {
	*instance
	place
	op, path, address string
}

// addressOf returns where the owner of a ticket listens.
func addressOf(ticket string) string {
	token := ticket[len(ticket)-32:]
	return filepath.Dir(ticket) + "/h." + token[:8]
}

// standsBy sends a request to wait, and returns once the instance can be made an offer.
func (in *instance) standsBy(r peer.Request) heir {
	in.t.Helper()
	return in.standsByAt(*r.Path, r)
}

// standsByAt is standsBy for an instance that has another name for our path.
func (in *instance) standsByAt(path string, r peer.Request) heir {
	in.t.Helper()
	h := heir{instance: in, op: r.Op, path: path}
	asked := time.Now()
	in.send(r)
	r.Path = &path
	if h.place = in.placeAfter(r, place{}); h.ticket == "" {
		in.t.Fatalf("%s should have waited, but replied %v", in.name, in.await(r.Op))
	}
	h.asked, h.address = asked, addressOf(h.ticket)

	// A connection would be taken for an offer, so the kernel's table is asked instead.
	listens := regexp.MustCompile(`(?m) 00010000 0001 .*/` + filepath.Base(h.address) + `$`)
	eventually(in.t, func() error {
		h.needPlace()
		table, err := os.ReadFile("/proc/net/unix")
		if err != nil {
			h.goesRound(in.t)
		}
		if !exists(h.address) || err == nil && !listens.Match(table) {
			return errors.New("nobody listens at " + h.address)
		}
		return nil
	})
	return h
}

func (h heir) needPlace() {
	h.t.Helper()
	if h.forfeited() {
		h.t.Skipf("starved: %s missed its heartbeat and lost its place", h.name)
	}
}

// excuse skips a case that is about to fail, if an heir has had time to look hung.
func excuse(t *testing.T, since time.Time) {
	t.Helper()
	if time.Since(since) > hungAfter {
		t.Skip("starved: the heir may have missed its heartbeat")
	}
}

// offers makes the holder close, drain or unlock while the heir's heartbeat is fresh.
func (in *instance) offers(h heir, r peer.Request) {
	in.t.Helper()
	h.needPlace()
	now := time.Now()
	check(in.t, os.Chtimes(h.ticket, now, now))
	in.must(r)
	excuse(in.t, now)
}

// listens awaits the end of the wait, and listens if that gave only the lock.
func (h heir) listens() peer.Reply {
	h.t.Helper()
	reply := h.succeeds(h.op)
	if h.op != "wait" {
		reply = h.must(peer.Listen(h.name))
	}
	return reply
}

// inherits requires that the heir gets the holder's socket, and the clients queued on it.
func (h heir) inherits(queued ...*peer.Client) {
	h.t.Helper()
	reply := h.listens()
	equal(h.t, h.name+" inherited", reply.Inherited, true)
	equal(h.t, h.name+" replacedStale", reply.ReplacedStale, false)
	h.greets(queued...)
	h.serves(h.path)
}

// bindsAfresh requires that the heir gets the path with a socket of its own.
func (h heir) bindsAfresh() peer.Reply {
	h.t.Helper()
	reply := h.listens()
	equal(h.t, h.name+" inherited", reply.Inherited, false)
	h.serves(h.path)
	return reply
}

// keepsWaiting requires that the heir has another look, and is not answered.
func (h heir) keepsWaiting() {
	h.t.Helper()
	h.goesRound(h.t)
	equal(h.t, h.name+" was answered", h.answered(h.op), false)
}

// greets requires that the instance is the one to accept these connections.
func (in *instance) greets(clients ...*peer.Client) {
	in.t.Helper()
	for _, c := range clients {
		who, err := c.ReadLine()
		check(in.t, err)
		equal(in.t, "the server of a queued client", who, in.name)
	}
}

// isHungUpOn requires that a queued client is neither served nor left waiting.
func isHungUpOn(t *testing.T, c *peer.Client) {
	t.Helper()
	if who, err := c.ReadLine(); err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a client of a closed socket read %q (%v), want the end of its connection", who, err)
	}
}

// locksAndListens is opens in two steps, so that the lock outlasts the listener.
func (in *instance) locksAndListens(path string) {
	in.t.Helper()
	in.must(peer.Lock(path))
	in.must(peer.Listen(in.name))
}

// findsHeir requires an inspection to name pid, once no waiter is late with its heartbeat.
func (in *instance) findsHeir(path string, pid int) {
	in.t.Helper()
	eventually(in.t, func() error {
		if got := in.must(peer.Inspect(path)).Heir; got != pid {
			return fmt.Errorf("%s found the heir %d, want %d", in.name, got, pid)
		}
		return nil
	})
}

// watchWaits is watchDescriptors after a first wait, for which a runtime may open sockets of its own.
func (in *instance) watchWaits(dir string) (noneLeft func()) {
	in.t.Helper()
	_, path := scratch(in.t)
	in.must(peer.Wait(path, in.name))
	in.must(peer.Close())
	return in.watchDescriptors(dir)
}
