//go:build linux && (amd64 || arm64)

package replay

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/trap"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// A remnant is the lock or the socket of a killed instance, which the kernel has yet to close.
// Nobody can pause the kernel between two descriptors, but our copy has the same effect.
type remnant struct {
	fd int
	stage.Descriptor
}

// crash kills instance i. The result says which of its descriptors goes first, if that matters.
func (p *player) crash(i int, result string) error {
	r := p.roles[i]
	var dying role
	if outlasts, split := map[string][]stage.State{
		"lockFirst":   {stage.Bound, stage.Listening},
		"socketFirst": {stage.Locked},
	}[result]; split {
		n := slices.IndexFunc(r.held, func(d stage.Descriptor) bool { return slices.Contains(outlasts, d.State) })
		if n < 0 {
			return fmt.Errorf("it holds %+v, and nothing that is %s", r.held, outlasts[0])
		}
		fd, err := trap.Borrow(r.PID(), r.held[n].Target)
		if err != nil {
			return err
		}
		dying = role{remnant: &remnant{fd, r.held[n]}, held: r.held[n : n+1], file: r.file}
	}
	p.roles[i] = dying
	maps.DeleteFunc(p.recorded, func(_ string, pid int) bool { return pid == r.PID() })
	for j := range p.roles {
		if other := &p.roles[j]; other.refusal == locked(p.path, r.PID()) && other.At != nil {
			other.holderDied = true
		}
	}
	return r.Kill()
}

// exit ends a crash, by closing what is left of instance i.
func (p *player) exit(i int) error {
	r := p.roles[i]
	p.roles[i] = role{}
	switch {
	case r.remnant == nil:
		return errors.New("it is not dying")
	case r.remnant.State == stage.Locked:
		// A bare close could leave the lock with a peer that we are starting for another trace.
		return errors.Join(unix.Flock(r.remnant.fd, unix.LOCK_UN), unix.Close(r.remnant.fd))
	}
	return p.closeSocket(r.remnant.fd, r.file)
}
