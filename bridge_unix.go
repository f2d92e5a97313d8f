//go:build linux || darwin || freebsd || netbsd || openbsd

package solosock

import (
	"os"

	"github.com/solosock/solosock/internal/bridge"
)

func init() {
	bridge.LockFD = func(lock any) int { return int(lock.(*Lock).held.file) }
	bridge.TakeSocket = func(listener any) *os.File {
		l := listener.(*Listener)
		l.lock.mu.Lock()
		defer l.lock.mu.Unlock()
		l.lock.listener = nil
		close(l.closed)
		sock := l.sock.Load()
		_ = sock.listener.Close()
		return sock.file
	}
}
