//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/graph"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// What a connection at the heir's address can have in it. The model knows only of the last two.
const (
	empty    = "empty"    // the holder has connected, and has not sent
	repeated = "repeated" // an offer that a later one repeats; the model counts the two as one
	offer    = "offer"
	junk     = "junk"
)

// offered notes that the holder has sent on its latest connection.
func (p *handoverPlayer) offered() {
	if i := slices.Index(p.inbox, offer); i >= 0 {
		p.inbox[i] = repeated
	}
	p.inbox[len(p.inbox)-1] = offer
}

func accepts(c *stage.Call) bool { return c != nil && c.Step == stage.Receive && c.Op == trap.Accept }

// checksOffer accepts the look at the offered socket's name too, since that name is the path.
func (p *handoverPlayer) checksOffer(c *stage.Call) bool {
	return c != nil && c.Op == trap.Stat && c.Path == p.path && (c.Step == stage.Receive || c.Step == stage.CheckOffer)
}

func (p *handoverPlayer) moveHeir(m graph.Move, before, after handoverState) (err error) {
	const i = theHeir
	fault := errnoIf(m.Result == "fault", unix.EACCES)
	switch {
	case m.Name == "hang" || m.Name == "wake":
		return nil // it shows when the ticket is next looked at
	case m.Name == "enter":
		return inTurn(
			func() error { return os.Mkdir(p.queue(), 0o700) }, // or it would try before it enters
			func() error { return p.begin(i, peer.Wait(p.path, "B").WithGroup(strconv.Itoa(group))) },
			func() error { return p.advance(i, oneOf(stage.BecomeHeir, stage.Flock)) },
			func() error { return p.take(i, stage.BecomeHeir, 0) })
	case m.Name == "overtake":
		return p.overtake()
	case m.Name == "junk":
		return p.sendJunk()
	// A waiter keeps the lock file open between tries, so these two may need no call.
	case m.Name == "openLock":
		return p.advance(i, oneOf(stage.Flock))
	case m.Name == "closeLock" && !p.at(i).Is(stage.CloseLock):
	case m.Name == "receive":
		err = p.receive(m, before)
	case m.Name == "checkOffer":
		err = p.steer(i,
			func(c *stage.Call) bool { return accepts(c) || c.Main && !p.checksOffer(c) },
			func(c *stage.Call) unix.Errno { return errnoIf(p.checksOffer(c), fault) })
	case m.Name == "listen" && before.Heir.Tag == "Relistening":
		err = p.take(i, stage.ListenAgain, fault)
	case m.Name == "checkSpare":
		err = p.take(i, stage.CheckSpare, fault)
	default:
		err = p.call(i, m, func(*stage.Call) bool { return true })
	}
	if err != nil {
		return err
	}
	switch {
	case after.Ticket == "left":
		return p.advance(i, oneOf())
	case m.Name == "checkLock":
		return p.advance(i, func(c *stage.Call) bool { return accepts(c) || modelled(c) })
	case after.Heir.Tag == "Receiving":
		return p.advance(i, func(c *stage.Call) bool { return accepts(c) || c.Is(stage.ListenAgain) }) // it drops what it read
	case after.Heir.Tag == "CheckingOffer":
		return p.advance(i, func(c *stage.Call) bool { return p.checksOffer(c) || modelled(c) })
	case m.Name == "checkSpare" || before.Heir.Tag == "Discarding":
		return p.advance(i, modelledBut(stage.CheckSocket, stage.CloseSocket))
	}
	return p.advance(i, modelled)
}

// receive reads the message that m is about. Those ahead of it that the model does not know
// come to nothing: a repeated offer is made to fail.
func (p *handoverPlayer) receive(m graph.Move, before handoverState) error {
	const i = theHeir
	wanted := map[bool]string{true: junk, false: offer}[before.Junk]
	for len(p.inbox) > 0 {
		next := p.inbox[0]
		p.inbox = p.inbox[1:]
		fails := next == repeated || next == wanted && m.Result == "fault"
		err := errors.Join(p.advance(i, modelled), p.take(i, stage.Receive, errnoIf(fails, unix.ENOMEM)))
		if err != nil || next == wanted {
			return err
		}
	}
	return nil
}

// sendJunk offers the heir a socket that is bound elsewhere, with a line that is right in every way.
func (p *handoverPlayer) sendJunk() error {
	addresses, _ := filepath.Glob(filepath.Join(p.queue(), "h.*"))
	if len(addresses) != 1 {
		return fmt.Errorf("the queue has the addresses %q, want one", addresses)
	}
	var file, lock unix.Stat_t
	_ = unix.Lstat(p.path, &file) // with no socket there, any numbers will do
	elsewhere, err := newPath()
	if err = errors.Join(err, unix.Lstat(p.path+".lock", &lock)); err != nil {
		return err
	}
	p.directories = append(p.directories, filepath.Dir(elsewhere))
	socket, err := bindForeign(elsewhere)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	connection, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(connection)
	p.inbox = append(p.inbox, junk)
	line := fmt.Appendf(nil, "solosock 1 %d %d %d %d\n", file.Dev, file.Ino, lock.Dev, lock.Ino)
	return errors.Join(
		unix.Listen(socket, 1),
		unix.Connect(connection, &unix.SockaddrUnix{Name: addresses[0]}),
		unix.Sendmsg(connection, line, unix.UnixRights(socket), nil, 0))
}

func (p *handoverPlayer) compareHeir(d *differences, h handoverState) {
	const i = theHeir
	me, at := h.World.Instances[i], p.at(i)
	queued := h.Ticket != "none" && h.Ticket != "left"

	// Whether a waiter has the lock file open is its own affair until it holds it.
	heldOnly := func(held []string) []string {
		return slices.DeleteFunc(held, func(x string) bool { return x == describeLock("current", false) })
	}
	want := heldOnly(holdingsOf(me))
	if queued {
		want = append(want, otherSocket) // its address; this sorts last
	}
	d.compare("B has open", heldOnly(p.holdings(d, i)), want)

	is := func(ok bool) {
		d.compare(fmt.Sprintf("B's next call (%v) fits %s, %s", at, h.Heir.Tag, me.Pc.Tag), ok, true)
	}
	switch step, special := map[string]stage.Step{
		"Relistening": stage.ListenAgain, "Spare": stage.CheckSpare, "Discarding": stage.UnlinkOwn,
	}[h.Heir.Tag]; {
	case special:
		is(at.Is(step))
	case h.Heir.Tag == "Receiving":
		is(accepts(at) || len(p.inbox) == 0 && at.Is(stage.Lstat)) // Node polls its address, and may not accept
	case h.Heir.Tag == "CheckingOffer":
		is(p.checksOffer(at))
	case queued && (me.Pc.Tag == "Idle" || me.Pc.Tag == "CloseLock"):
		is(at != nil && !at.Is(stage.Flock))
	default:
		p.compareNext(d, i, me.Pc.Tag)
	}
	if me.Pc.Tag == "Serving" && at == nil {
		d.compare("B was told that it inherited", p.actors[i].Reply.Inherited, h.Inherited)
		if me.AtPath {
			p.compareGreeting(d, i)
		}
	}
}
