package queue

import (
	"cmp"
	"strconv"
	"strings"
)

// An entry is the name of a doorway, c.TOKEN, or of a ticket, t.ORDER-PID-TOKEN.
type entry struct {
	name    string
	doorway bool
	order   uint64
	pid     int
	token   string
}

func parseEntry(name string) (entry, bool) {
	if token, ok := strings.CutPrefix(name, "c."); ok {
		return entry{name: name, doorway: true, token: token}, isToken(token)
	}
	rest, ok := strings.CutPrefix(name, "t.")
	order, rest, _ := strings.Cut(rest, "-")
	pid, token, _ := strings.Cut(rest, "-")
	n, err := strconv.ParseUint(order, 10, 64)
	ok = ok && err == nil && len(order) <= 15 && pid != "" && len(pid) <= 10 && strings.Trim(pid, "0123456789") == "" && isToken(token)
	e := entry{name: name, order: n, token: token}
	e.pid, _ = strconv.Atoi(pid)
	return e, ok
}

func isToken(s string) bool { return len(s) == 32 && isHex(s) }

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// address is the name at which the owner of the ticket e may listen.
func (e entry) address() string { return "h." + e.token[:8] }

func isAddress(name string) bool {
	digits, ok := strings.CutPrefix(name, "h.")
	return ok && len(digits) == 8 && isHex(digits)
}

// compare sorts tickets into the order in which they are served.
func (e entry) compare(other entry) int {
	if e.order != other.order {
		return cmp.Compare(e.order, other.order)
	}
	return strings.Compare(e.token, other.token)
}
