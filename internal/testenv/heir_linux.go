package testenv

import (
	"os"
	"strings"
	"testing"
)

// AwaitHeir returns once a standby for sock can be made an offer. Inspect names the heir
// sooner, between its bind and its listen, and a connection would be taken for an offer,
// so the kernel's table is asked.
func AwaitHeir(t testing.TB, sock string) {
	t.Helper()
	const listening = " 00010000 "
	Until(t, "an heir listens", func() bool {
		sockets, err := os.ReadFile("/proc/net/unix")
		Must(t, err)
		for line := range strings.Lines(string(sockets)) {
			if strings.Contains(line, listening) && strings.Contains(line, sock+".queue/") {
				return true
			}
		}
		return false
	})
}
