//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/graph"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// guarded mirrors the state of spec/guard.qnt.
type guarded struct {
	World world
	Phase struct{ Tag string }
}

// The model's instances. One process plays both the daemon and the spare on which it repairs.
const (
	daemon = iota
	starter
	repairer
)

var guardModel = model[guarded]{
	graphs: []string{"guard"},
	// A guard sleeps for a second after each good round, so walks are short and many run at once.
	length: 40, workers: 16,
	setUp: func(c *company, first guarded, _ []graph.Move) (performer[guarded], error) {
		if first.World.Path.Kind == "socket" {
			return guardPlayer{c}, unix.Mknod(c.path, unix.S_IFSOCK|0o600, 0)
		}
		return guardPlayer{c}, nil
	},
}

func TestModelGuard(t *testing.T) { guardModel.replay(t) }

// A guardPlayer makes one system call to a move. A sleeping guard is one that is paused
// before the first call of its next round.
type guardPlayer struct{ *company }

func (p guardPlayer) move(m graph.Move, before, after guarded) error {
	switch {
	case m.Who != "guard":
		if err := p.ordinary(m, before.World); err != nil || m.Who != "A" || m.Name != "listen" {
			return err
		}
		if in := p.actors[daemon]; !in.Reply.OK {
			return errors.New("A does not serve: " + in.Reply.String())
		}
		return p.begin(daemon, peer.Guard())
	case before.Phase.Tag == "Relocking" && m.Name == "checkLock" && m.Result == "ok":
		// The model lets go of the old lock file in the same move.
		return p.call(daemon, m, modelledBut(stage.Unlock, stage.CloseLock))
	case after.Phase.Tag == "Lost":
		return p.call(daemon, m, modelledBut(stage.CloseLock))
	}
	return p.call(daemon, m, modelled)
}

func (p guardPlayer) compare(d *differences, g guarded) {
	instances := g.World.Instances
	p.compareFiles(d, g.World)
	p.compareOrdinary(d, starter, instances[starter])
	d.compare("A has open", p.holdings(d, daemon), holdingsOf(instances[daemon], instances[repairer]))

	next := instances[daemon].Pc.Tag
	if next == "Serving" {
		next = map[string]string{
			"Asleep": "CheckSocket", "CheckingLock": "CheckLock", "Lost": "Idle",
			"Relocking": instances[repairer].Pc.Tag, "Rebinding": instances[repairer].Pc.Tag,
		}[g.Phase.Tag]
	}
	p.compareNext(d, daemon, next)
	if in := p.actors[daemon]; in != nil {
		d.compare("A was told that it is lost", in.Reply.Code == "lost", g.Phase.Tag == "Lost")
	}
}
