package queue

import (
	"slices"

	"github.com/solosock/solosock/internal/sys"
)

// An address is a socket beside a ticket, at which the ticket's owner can be reached.
// The owner binds and removes it. The queue names it, and clears away those of the dead.

// Address returns the name, within the directory, at which t's owner may listen.
func (t *Ticket) Address() string { return t.entry.address() }

// A Waiter is the owner of a ticket.
type Waiter struct {
	PID     int
	Address string // as from Ticket.Address; nothing need be there
}

// First returns the first waiter that is neither dead nor hung. It removes nothing.
func (q Queue) First() (w Waiter, found bool) {
	tickets, err := q.list(isTicket)
	if err != nil {
		return Waiter{}, false
	}
	for _, e := range tickets {
		if q.test(e, false) {
			return Waiter{e.pid, e.address()}, true
		}
	}
	return Waiter{}, false
}

// Heir returns the pid of the first waiter if it has an address, and otherwise 0.
func (q Queue) Heir() int {
	if first, found := q.First(); found && q.hasSocket(first.Address) {
		return first.PID
	}
	return 0
}

func isTicket(e entry) bool { return !e.doorway }

func (q Queue) hasSocket(name string) bool {
	info, err := q.lstat(q.join(name))
	return err == nil && info.Kind == sys.KindSocket
}

// removeAddress spares a file of any other kind, which is somebody else's.
func (q Queue) removeAddress(name string) {
	if q.hasSocket(name) {
		_ = sys.Unlink(q.join(name))
	}
}

// removeOrphans removes the addresses whose tickets were swept by a release that knows
// of no addresses. A ticket is older than its address, so the second scan sees the
// ticket of every live address that the first one saw.
func (q Queue) removeOrphans() {
	var addresses []string
	_ = q.scanNames(func(name string) bool {
		if isAddress(name) {
			addresses = append(addresses, name)
		}
		return true
	})
	if len(addresses) == 0 {
		return
	}
	tickets, err := q.list(isTicket)
	if err != nil {
		return
	}
	for _, name := range addresses {
		if !slices.ContainsFunc(tickets, func(e entry) bool { return e.address() == name }) {
			q.removeAddress(name)
		}
	}
}
