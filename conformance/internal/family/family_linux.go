package family

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// A Family is a running command and its descendants.
type Family struct {
	keeper   *exec.Cmd
	lifeline io.Closer
	done     chan struct{}
}

// Start runs argv with no input. Both its outputs go to output, which may be read once the family has ended.
func Start(argv []string, output io.Writer) (*Family, error) {
	keeper := exec.Command("/proc/self/exe", append([]string{keepFlag}, argv...)...)
	keeper.Stdout, keeper.Stderr = output, output
	keeper.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not end it before its members
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := keeper.Start(); err != nil {
		return nil, err
	}
	f := &Family{keeper, lifeline, make(chan struct{})}
	go func() {
		defer close(f.done)
		_ = keeper.Wait() // Status has the result
	}()
	return f, nil
}

// Done is closed once every member has ended.
func (f *Family) Done() <-chan struct{} { return f.done }

// Ended reports whether Done is closed.
func (f *Family) Ended() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// Status waits for the end, and returns the command's exit status as a shell gives it.
func (f *Family) Status() int {
	<-f.done
	return f.keeper.ProcessState.ExitCode()
}

// Kill kills every member, and returns once the kernel has closed all that they held.
func (f *Family) Kill() {
	_ = f.lifeline.Close()
	<-f.done
}

// Signal sends sig to every member, as a service manager does.
func (f *Family) Signal(sig syscall.Signal) {
	if !f.Ended() {
		signalBelow(f.keeper.Process.Pid, sig)
	}
}

// Has reports whether pid is a member.
func (f *Family) Has(pid int) bool {
	for pid > 1 && pid != f.keeper.Process.Pid {
		_, pid = stat(fmt.Sprint("/proc/", pid))
	}
	return pid > 1 && !f.Ended()
}

// Asleep reports whether every thread waits for something other than a processor, a disk or a trap's answer.
func (f *Family) Asleep() bool {
	return f.all(func(thread string) bool {
		if !inState(thread, "STZ") {
			return false
		}
		where, _ := os.ReadFile(thread + "/wchan")
		return !strings.Contains(string(where), "seccomp") && inState(thread, "STZ")
	})
}

// Stopped reports whether every thread is stopped.
func (f *Family) Stopped() bool {
	return f.all(func(thread string) bool { return inState(thread, "TtZ") })
}

func inState(thread, states string) bool {
	state, _ := stat(thread)
	return strings.ContainsRune(states, state)
}

func (f *Family) all(is func(thread string) bool) bool {
	members := below(f.keeper.Process.Pid)
	for _, pid := range members {
		for _, thread := range threads(pid) {
			if !is(thread) {
				return false
			}
		}
	}
	return len(members) > 0
}
