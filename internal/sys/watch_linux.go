package sys

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// A Watcher sleeps until one file is closed. Unlike a blocking flock, that can be
// cancelled. The zero value watches nothing, and so does one that the kernel turns down.
type Watcher struct {
	opened bool
	fd     int
	wd     int // 0 for none
	yields int // how many more sleeps only give up the processor
}

// The close event comes just before the lock is free, and waking us may have preempted
// the process that is freeing it. So the next few sleeps only yield the processor.
const yieldsAfterEvent = 3

// Watch watches name for closes, and reports whether it was not watched before.
func (w *Watcher) Watch(name string) (fresh bool) {
	if !w.opened {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return false
		}
		w.opened, w.fd = true, fd
	}
	wd, err := unix.InotifyAddWatch(w.fd, name, unix.IN_CLOSE|unix.IN_DONT_FOLLOW)
	if err == nil && wd == w.wd {
		return false
	}
	w.Stop()
	w.wd = max(wd, 0)
	return err == nil
}

func (w *Watcher) Watching() bool { return w.wd != 0 }

func (w *Watcher) Stop() {
	if w.Watching() {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(w.wd))
	}
	w.wd, w.yields = 0, 0
}

// Sleep waits for d at most, and reports whether an event cut it short. It needs a watch.
func (w *Watcher) Sleep(ctx context.Context, d time.Duration) (woken bool) {
	if w.yields > 0 {
		w.yields--
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		return true
	}
	// This blocks a thread in ppoll. The runtime's poller would not, but it wakes
	// several threads at each timeout, which costs an idle standby more.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(w.wd)) // this queues an event, which ends the ppoll
		close(interrupted)
	})
	timeout := unix.NsecToTimespec(max(d, 0).Nanoseconds())
	ready, _ := unix.Ppoll([]unix.PollFd{{Fd: int32(w.fd), Events: unix.POLLIN}}, &timeout, nil)
	if !stop() {
		<-interrupted
		return false
	}
	if ready > 0 {
		var events [16 * unix.SizeofInotifyEvent]byte
		_, _ = unix.Read(w.fd, events[:])
		w.yields = yieldsAfterEvent
	}
	return ready > 0
}

func (w *Watcher) Close() {
	if w.opened {
		_ = unix.Close(w.fd)
	}
}
