package sys

import (
	"errors"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/windows"

	"github.com/solosock/solosock/internal/testenv"
)

// A TCP socket on the loopback stands in for a Unix one, which Wine does not have. It is
// bound, then listens, and then has a full queue.
func TestConnectIsRefusedAcceptedOrTimedOut(t *testing.T) {
	server, err := windows.Socket(windows.AF_INET, windows.SOCK_STREAM, 0)
	testenv.Must(t, err)
	defer windows.Closesocket(server) //nolint:errcheck // nothing was sent
	testenv.Must(t, windows.Bind(server, &windows.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	address, err := windows.Getsockname(server)
	testenv.Must(t, err)

	if err := connectWithin(testenv.Patience, windows.AF_INET, address); !errors.Is(err, ErrRefused) {
		t.Errorf("before it listens, got %v", err)
	}
	testenv.Must(t, windows.Listen(server, 1))
	testenv.Must(t, connectWithin(testenv.Patience, windows.AF_INET, address))
	testenv.Until(t, "the queue is full", func() bool {
		err = connectWithin(50*time.Millisecond, windows.AF_INET, address)
		return err != nil
	})
	if !errors.Is(err, os.ErrDeadlineExceeded) || !ProvesBound(err) {
		t.Errorf("with a full queue, got %v", err)
	}
}
