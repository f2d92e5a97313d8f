package peer

import (
	"fmt"
	"os"
	"strings"
)

// lazyDescriptors is how many pipes, pollers and the like a runtime may open on first use.
const lazyDescriptors = 8

// Descriptors returns what the peer has open, by number. It is empty without Linux's /proc.
func (p *Peer) Descriptors() map[string]string {
	dir := fmt.Sprintf("/proc/%d/fd/", p.target)
	entries, _ := os.ReadDir(dir)
	open := map[string]string{}
	for _, e := range entries {
		open[e.Name()], _ = os.Readlink(dir + e.Name())
	}
	return open
}

// Leaked describes what the peer has opened since it had before, and should have closed: a
// socket, a process, a file in dir, or more of anything else than a runtime needs.
func (p *Peer) Leaked(before map[string]string, dir string) error {
	var others []string
	for fd, file := range p.Descriptors() {
		switch {
		case file == before[fd]:
		case strings.HasPrefix(file, "socket:"), strings.HasPrefix(file, dir), strings.Contains(file, "pidfd"):
			return fmt.Errorf("%s still has %s open", p, file)
		default:
			others = append(others, file)
		}
	}
	if len(others) > lazyDescriptors {
		return fmt.Errorf("%s still has %q open", p, others)
	}
	return nil
}
