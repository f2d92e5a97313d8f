package peer

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// HostPID returns the peer's number in our PID namespace.
func (p *Peer) HostPID() int { return p.target }

// Signal sends sig and does not wait for it to take effect.
func (p *Peer) Signal(sig syscall.Signal) error {
	select {
	case <-p.done:
		return os.ErrProcessDone // its number may be somebody else's by now
	default:
		return syscall.Kill(p.target, sig)
	}
}

// Kill sends SIGKILL and returns once the kernel has closed all that the peer held.
// It does nothing to a peer that has ended.
func (p *Peer) Kill() {
	_ = p.Signal(syscall.SIGKILL)
	<-p.done
}

// Stop sends SIGSTOP and returns once every thread has stopped.
func (p *Peer) Stop() error {
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		// It is sent each time, since on gVisor one signal can leave a thread running.
		if err := p.Signal(syscall.SIGSTOP); err != nil || stopped(p.target) {
			return err
		}
	}
	return fmt.Errorf("%s did not stop in %v", p, Patience)
}

// Continue undoes Stop.
func (p *Peer) Continue() error { return p.Signal(syscall.SIGCONT) }

// stopped cannot use wait4, since the peer need not be our own child.
func stopped(pid int) bool {
	if runtime.GOOS != "linux" {
		state, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
		return bytes.HasPrefix(bytes.TrimSpace(state), []byte("T"))
	}
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, name := range threads {
		if stat, err := os.ReadFile(name); err == nil && !bytes.Contains(stat, []byte(") T ")) {
			return false
		}
	}
	return len(threads) > 0
}
