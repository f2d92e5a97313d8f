//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/graph"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// handoverState mirrors the state of spec/handover.qnt.
type handoverState struct {
	World           world
	Holder, Heir    struct{ Tag string }
	Ticket          string
	Junk, Inherited bool
}

// The model's instances. No process plays the unread offer.
const (
	theHolder = iota
	theHeir
	theRival
	theOffer
)

var handoverModel = model[handoverState]{
	graphs: []string{"handover", "junk", "otherAccess", "socketCleaner"},
	length: 80, workers: 2,
	setUp: setUpHandover, possible: possibleInHandover,
}

func TestModelHandover(t *testing.T) { handoverModel.replay(t) }

// What a walk has shown of the holder's lock.
const (
	maybeOwnLock = iota
	listensUnderLock
	keepsSpare
)

// possibleInHandover refuses the moves that the model allows, to stay small, and no process makes.
func possibleInHandover(holder int, before handoverState, m graph.Move) (next int, whyNot string) {
	switch {
	case m.Name == "junk" && (before.Holder.Tag == "Offering" || before.World.Instances[theOffer].Socket != "none"):
		return 0, "the model reads junk before an earlier offer, and an address keeps them in order"
	case m.Who != "A":
		return holder, ""
	case m.Name == "keepSpare" && holder == keepsSpare:
		return 0, "a lock offers its spare only as it closes"
	case m.Name == "keepSpare":
		return keepsSpare, ""
	case m.Name == "checkSpare":
		return listensUnderLock, ""
	case before.Holder.Tag == "Offered" && m.Name == "closeSocket" && holder == listensUnderLock:
		return 0, "a separate lock keeps what its listener has offered"
	case m.Name == "crash" || m.Name == "closeSocket":
		return maybeOwnLock, "" // it no longer matters
	}
	return holder, ""
}

// A handoverPlayer has B wait for a listener. It plays the replacement and the sender of junk itself.
type handoverPlayer struct {
	*company
	listen peer.Request // the holder's, with the access that it asks for
	inbox  []string     // what each connection at the heir's address has in it
}

// setUpHandover makes A serve, under a separate lock if it is going to keep a spare.
func setUpHandover(c *company, first handoverState, moves []graph.Move) (performer[handoverState], error) {
	p := &handoverPlayer{company: c, listen: peer.Listen("A")}
	open := peer.Open(c.path, "A")
	if first.World.Path.Group == "given" {
		open, p.listen = openShared(c.path, "A"), p.listen.WithGroup(strconv.Itoa(group))
	}
	if slices.ContainsFunc(moves, func(m graph.Move) bool { return m.Name == "keepSpare" }) {
		return p, errors.Join(c.do(theHolder, peer.Lock(c.path)), c.do(theHolder, p.listen))
	}
	return p, c.do(theHolder, open)
}

func (p *handoverPlayer) move(m graph.Move, before, after handoverState) error {
	p.isHung = func(string) bool { return before.Ticket == "hung" }
	switch i := actorOf(m); {
	case m.Name != "crash" && i == theHolder:
		return p.moveHolder(m, before, after)
	case m.Name != "crash" && i == theHeir:
		return p.moveHeir(m, before, after)
	}
	return p.ordinary(m, before.World)
}

func (p *handoverPlayer) moveHolder(m graph.Move, before, after handoverState) (err error) {
	const i = theHolder
	switch m.Name {
	case "findHeir":
		request := peer.Close()
		if before.Holder.Tag == "Spare" {
			request = peer.Unlock()
		}
		if m.Result == "found" {
			p.inbox = append(p.inbox, empty)
		}
		err = inTurn(
			func() error { return p.begin(i, request) },
			func() error { return p.advance(i, modelled) },
			func() error { return p.call(i, m, modelled) })
	case "offer":
		if m.Result == "ok" {
			p.offered()
		}
		// An offer to a dead heir fails by itself.
		err = errors.Join(p.take(i, stage.Offer, errnoIf(m.Result == "fault" && before.Ticket != "left", unix.ENOBUFS)), p.advance(i, modelled))
	case "keepSpare":
		err = p.advance(i, modelledBut(stage.KeepSpare))
	case "checkSpare":
		err = p.do(i, p.listen)
	default:
		err = p.call(i, m, modelled)
	}
	if err == nil && p.at(i) == nil && after.World.Instances[i].Pc.Tag == "Unlock" {
		// A listener under a separate lock has closed, and the lock is next.
		err = errors.Join(p.begin(i, peer.Unlock()), p.advance(i, modelled))
	}
	return err
}

// overtake puts a replacement's ticket ahead of the heir's. Unless a connection waits at its
// address, the heir must then look twice and not try.
func (p *handoverPlayer) overtake() error {
	ticket, err := p.open(filepath.Join(p.queue(), "t.0-1-"+strings.Repeat("0", 32)), os.O_CREATE|os.O_RDWR)
	if err = errors.Join(err, unix.Flock(ticket, unix.LOCK_EX)); err != nil || len(p.inbox) > 0 {
		return err
	}
	look := func() error {
		return errors.Join(p.advance(theHeir, oneOf(stage.CheckTicket, stage.Flock)), p.take(theHeir, stage.CheckTicket, 0))
	}
	return inTurn(look, look, func() error { return p.advance(theHeir, oneOf(stage.CheckTicket, stage.Flock)) })
}

func (p *handoverPlayer) compare(d *differences, h handoverState) {
	instances := h.World.Instances
	p.compareFiles(d, h.World)
	p.compareOrdinary(d, theRival, instances[theRival])

	d.compare("A has open", p.holdings(d, theHolder), holdingsOf(instances[theHolder]))
	switch at := p.at(theHolder); h.Holder.Tag {
	case "Offering":
		p.compareNext(d, theHolder, pcOf(stage.Offer))
	case "Offered":
		d.compare(fmt.Sprintf("A leaves the name (it is at %v)", at), at == nil || at.Is(stage.CloseSocket) || at.Is(stage.KeepSpare), true)
	case "Spare":
		p.compareNext(d, theHolder, "Idle")
	default:
		p.compareNext(d, theHolder, instances[theHolder].Pc.Tag)
	}
	p.compareHeir(d, h)
}
