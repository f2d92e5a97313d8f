//go:build linux

package main

import (
	"flag"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

var calls = flag.Int("calls", 200, "how many calls to aim at the idle exit")

// Each round starts the daemon and makes one call. The next call comes later if this one
// was served, and sooner if it was turned away, which keeps them at the moment of exit.
// A call may find no daemon, since the client then starts one. One that connects must be answered.
func TestIdleExitDropsNoCall(t *testing.T) {
	sock := testenv.Dir(t) + "/s"
	// The idle time must be well above what a start takes, even on an emulated machine.
	idle = 0
	quickest := testenv.Patience
	for range 10 {
		began := time.Now()
		testenv.Must(t, daemon(sock))
		quickest = min(quickest, time.Since(began))
	}
	idle = 2*time.Millisecond + 4*quickest
	step := idle / 200

	var served, turnedAway, dropped int
	giveUp := time.Now().Add(testenv.Patience)
	oneSided := func() bool { return served == 0 || turnedAway == 0 }
	for delay := idle; served+turnedAway+dropped < testenv.Rounds(*calls, 20) || oneSided() && time.Now().Before(giveUp); {
		exited := make(chan error)
		go func() { exited <- daemon(sock) }()
		time.Sleep(idle / 2)
		for aim := time.Now().Add(delay - idle/2); time.Now().Before(aim); { // a sleep is too coarse
		}
		if conn, err := net.Dial("unix", sock); err != nil {
			turnedAway++
			delay = max(delay-step, idle/2)
		} else {
			testenv.Must(t, conn.SetDeadline(time.Now().Add(testenv.Patience)))
			if reply, _ := io.ReadAll(conn); strings.HasPrefix(string(reply), "visitor 1 ") {
				served++
				delay += step
			} else {
				dropped++
			}
			_ = conn.Close()
		}
		testenv.Must(t, <-exited)
	}
	t.Logf("%d served, %d turned away, %d dropped", served, turnedAway, dropped)
	if dropped > 0 || oneSided() {
		t.Error("want calls on both sides of the exit, and none dropped")
	}
}
