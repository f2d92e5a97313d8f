package solosock

import (
	"context"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/backoff"
)

// A watcher sleeps until one file is closed. Unlike a blocking flock, that can be
// cancelled. The zero value watches nothing, and so does one that the kernel turns
// down; its sleep is then just a sleep.
type watcher struct {
	open   bool
	fd     int
	wd     int // 0 for none
	yields int // how many more sleeps only give up the processor
}

// The close event comes just before the lock is free, and waking us may have
// preempted the very process that is freeing it.
const yieldsAfterEvent = 3

// maxWatchers is how far from the front a waiter may watch, so that a long queue
// leaves half of the user's inotify instances to other programs.
var maxWatchers = sync.OnceValue(func() int {
	text, _ := os.ReadFile("/proc/sys/user/max_inotify_instances")
	limit, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || limit == math.MaxInt32 { // a user namespace hides the real limit
		limit = 128
	}
	return limit / 2
})

// watchLock and watchEntry report whether the file was not watched before.
func (w *watcher) watchLock(name string) (fresh bool) { return w.watch(name, unix.IN_CLOSE) }

// An entry's owner has it open for writing, and those who test it do not.
func (w *watcher) watchEntry(name string) (fresh bool) {
	return w.watch(name, unix.IN_CLOSE_WRITE|unix.IN_MOVE_SELF)
}

func (w *watcher) watch(name string, mask uint32) (fresh bool) {
	if !w.open {
		fd, err := unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK)
		if err != nil {
			return false
		}
		w.open, w.fd = true, fd
	}
	wd, err := unix.InotifyAddWatch(w.fd, name, mask|unix.IN_DONT_FOLLOW)
	if err == nil && wd == w.wd {
		return false
	}
	w.stop()
	w.wd = max(wd, 0)
	return err == nil
}

func (w *watcher) watching() bool { return w.wd != 0 }

func (w *watcher) stop() {
	if w.watching() {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(w.wd))
	}
	w.wd, w.yields = 0, 0
}

// sleep reports whether an event cut it short.
func (w *watcher) sleep(ctx context.Context, d time.Duration) (woken bool) {
	if w.yields > 0 {
		w.yields--
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		return true
	}
	if !w.watching() {
		backoff.Sleep(ctx, d)
		return false
	}
	// The runtime's poller would spare this thread, but wakes more of them for each heartbeat.
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_, _ = unix.InotifyRmWatch(w.fd, uint32(w.wd)) // which is an event too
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

func (w *watcher) close() {
	if w.open {
		_ = unix.Close(w.fd)
	}
}
