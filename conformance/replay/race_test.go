//go:build linux && (amd64 || arm64)

package replay

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/conformance/replay/internal/stage"
)

// B opens the lock file.
// A cleaner deletes it.
// A makes a new one, locks it and serves.
// B locks the old one, which excludes nobody.
func TestLockFileReplacedBeforeFlock(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		s := tr.scene(t)
		a, b := s.enter(language), s.enter(language)
		b.begin(peer.Open(s.path, "B"))
		b.pauseAt(stage.Flock)
		check(t, os.Remove(s.path+".lock"))
		a.do(peer.Open(s.path, "A"))
		b.finish(locked(s.path, a.PID()))
		b.holdsNothing()
		s.serves("A")
	})
}

// Eight times over: B opens the lock file, and a cleaner deletes it.
func TestLockFileKeepsBeingReplaced(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		b := tr.scene(t).enter(language)
		b.begin(peer.Open(b.path, "B"))
		for range 8 {
			b.pauseAt(stage.Flock)
			check(t, os.Remove(b.path+".lock"))
			b.pauseAt(stage.CheckLock)
		}
		b.finish(outcome{"io", "checking lock " + b.path + ".lock: it keeps being replaced"})
		b.holdsNothing()
	})
}

// B starts on a stale socket.
// A cleaner deletes that before one of the probe's calls.
func TestSocketVanishesDuringProbe(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for _, step := range []stage.Step{stage.Lstat, stage.ProbeDatagram, stage.ProbeStream, stage.UnlinkStale} {
			t.Run(string(step), func(t *testing.T) {
				b := tr.scene(t).enter(language)
				b.leaveStale()
				b.begin(peer.Open(b.path, "B"))
				b.pauseAt(step)
				check(t, os.Remove(b.path))
				b.finish(outcome{})
				if b.Reply.ReplacedStale {
					t.Error("it claims to have removed the socket")
				}
				b.serves("B")
				b.closeIfServing()
			})
		}
	})
}

// Linux answers the datagram first, but a kernel that does not must be believed.
func TestEitherConnectCanProveLife(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for _, step := range []stage.Step{stage.ProbeDatagram, stage.ProbeStream} {
			for _, errno := range []unix.Errno{unix.EPROTOTYPE, unix.EAGAIN, unix.EINPROGRESS} {
				t.Run(fmt.Sprintf("%s/%s", step, unix.ErrnoName(errno)), func(t *testing.T) {
					b := tr.scene(t).enter(language)
					b.leaveStale()
					b.begin(peer.Open(b.path, "B"))
					b.pauseAt(step)
					b.inject(errno, live(b.path))
				})
			}
		}
	})
}

// B finds the path empty.
// A server that ignores the lock binds it.
// B's bind gives EADDRINUSE.
func TestForeignServerBindsFirst(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		b := tr.scene(t).enter(language)
		b.begin(peer.Open(b.path, "B"))
		b.pauseAt(stage.Bind)
		b.listenForeign()
		unchanged := b.pin()
		b.finish(live(b.path))
		b.holdsNothing()
		if !unchanged() {
			t.Error("the server's socket is gone")
		}
	})
}

// B binds.
// Somebody puts a file in its socket's place.
// B looks to see what it made.
func TestSocketReplacedBeforeCheckBound(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		b := tr.scene(t).enter(language)
		b.begin(openShared(b.path, "B"))
		b.pauseAt(stage.CheckBound)
		check(t, os.Remove(b.path))
		check(t, os.WriteFile(b.path, nil, 0o400))
		b.finish(notSocket(b.path))
		b.holdsNothing()
		b.hasAccess(0o400, os.Getegid())
	})
}

// WSL 1 may refuse to set the mode of a socket that has no file yet.
func TestWithoutFchmodOnASocket(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for _, errno := range []unix.Errno{unix.EINVAL, unix.ENOSYS, unix.EOPNOTSUPP} {
			t.Run(unix.ErrnoName(errno), func(t *testing.T) {
				b := tr.scene(t).enter(language)
				b.begin(peer.Open(b.path, "B"))
				b.pauseAt(stage.Create)
				b.fail(errno)
				b.pauseAt(stage.Listen)
				b.hasAccess(fs.ModeSocket|0o600, os.Getegid())
				b.finish(outcome{})
				b.serves("B")
				b.closeIfServing()
			})
		}
	})
}

func TestWithoutNoFollowChmod(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for _, errno := range []unix.Errno{unix.ENOSYS, unix.EPERM, unix.EOPNOTSUPP} {
			t.Run(unix.ErrnoName(errno), func(t *testing.T) {
				b := tr.scene(t).enter(language)
				b.begin(openShared(b.path, "B").WithMode(0o620))
				b.pauseAt(stage.Chmod)
				if b.At.Follows {
					t.Fatalf("its first choice, %s, follows symlinks", b.At.Name)
				}
				b.fail(errno)
				b.finish(outcome{})
				b.hasAccess(fs.ModeSocket|0o620, group)
				b.serves("B")
				b.closeIfServing()
			})
		}
	})
}

// B binds and sets the group.
// Somebody puts a link to a private file in its socket's place.
// B sets the mode, with or without the call that follows no symlink.
func TestChmodFollowsNoSymlink(t *testing.T) {
	eachLanguage(t, func(t *testing.T, tr *troupe, language string) {
		for name, errno := range map[string]unix.Errno{"new kernel": 0, "old kernel": unix.ENOSYS} {
			t.Run(name, func(t *testing.T) {
				b, private := tr.scene(t).enter(language), tr.scene(t)
				check(t, os.WriteFile(private.path, nil, 0o400))
				b.begin(openShared(b.path, "B"))
				b.pauseAt(stage.Chmod)
				check(t, os.Remove(b.path))
				check(t, os.Symlink(private.path, b.path))
				unchanged := b.pin()
				b.fail(errno)
				b.finish(outcome{"io", "setting mode of " + b.path + ": it was replaced"})
				b.holdsNothing()
				private.hasAccess(0o400, os.Getegid())
				if !unchanged() {
					t.Error("the link is gone")
				}
			})
		}
	})
}

func (s *scene) hasAccess(mode fs.FileMode, gid int) {
	s.Helper()
	info, err := os.Lstat(s.path)
	check(s.T, err)
	if got := int(info.Sys().(*syscall.Stat_t).Gid); info.Mode() != mode || got != gid {
		s.Fatalf("the file is %v, group %d; want %v, group %d", info.Mode(), got, mode, gid)
	}
}
