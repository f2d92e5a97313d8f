package solosock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// These need no socket, so they run under Wine too.

func TestLockExcludesUntilItsHolderIsKilled(t *testing.T) {
	sock := sockPath(t)
	before := time.Now().Truncate(time.Second)
	holder := spawn(t, "lock", sock)
	_, err := TryLock(sock)
	owner := wantRefusal(t, err, CodeLocked, sock, lockedBy(holder.Process.Pid))
	if owner.Liveness != LivenessAlive || owner.Since.Before(before) || owner.Since.After(time.Now()) {
		t.Errorf("owner is %+v", owner)
	}

	holder.kill()
	st, err := Inspect(sock)
	must(t, err)
	if st.Owner == nil || st.Owner.PID != holder.Process.Pid || st.Owner.Liveness != LivenessDead {
		t.Errorf("after the kill, the owner is %+v", st.Owner)
	}
	wantUnlocked(t, sock)
}

func TestCollectorDoesNotReleaseTheLock(t *testing.T) {
	sock := sockPath(t)
	collected := make(chan sys.File)
	func() {
		lock, err := TryLock(sock)
		must(t, err)
		runtime.AddCleanup(lock.held, func(f sys.File) { collected <- f }, lock.held.file)
	}()
	var f sys.File
	testenv.Until(t, "the lock is collected", func() bool {
		runtime.GC()
		select {
		case f = <-collected:
			return true
		default:
			return false
		}
	})
	runtime.GC()
	_, err := TryLock(sock)
	wantRefusal(t, err, CodeLocked, sock, lockedBy(os.Getpid()))
	must(t, f.Close())
}

func TestRecordIsWrittenAndReleased(t *testing.T) {
	for name, old := range map[string]string{
		"empty":          "",
		"longer record":  "solosock 1\npid=1\nhost=" + strings.Repeat("h", 500) + "\n",
		"a later format": "solosock 2\nwho=knows\n",
		"huge record":    "solosock 1\n" + strings.Repeat("junk", 1<<16),
	} {
		t.Run(name, func(t *testing.T) {
			sock := sockPath(t)
			must(t, os.WriteFile(sock+".lock", []byte(old), 0o600))
			lock := mustLock(t, sock)
			if r, ok := record.Parse([]byte(content(t, sock+".lock"))); !ok || r.PID != os.Getpid() || !isLocal(r) {
				t.Errorf("while held, the record is %+v", r)
			}
			must(t, lock.Close())
			if got := strings.TrimRight(content(t, sock+".lock"), "\n"); got != "solosock 1\npid=0" {
				t.Errorf("after Close, the file holds %q", got)
			}
		})
	}
}

func TestForeignLockFileServesUnchanged(t *testing.T) {
	for name, old := range map[string]string{
		"pid 1":      "1\n",
		"our pid":    fmt.Sprintln(os.Getpid()),
		"binary":     "\x00\xff\x7fELF",
		"near magic": "solosock",
		"huge":       strings.Repeat("data", 1<<18),
	} {
		t.Run(name, func(t *testing.T) {
			sock := sockPath(t)
			must(t, os.WriteFile(sock+".lock", []byte(old), 0o600))
			lock := mustLock(t, sock)
			_, err := TryLock(sock)
			wantRefusal(t, err, CodeLocked, sock, "PATH is in use by another instance (lock PATH.lock held)")
			must(t, lock.Close())
			if content(t, sock+".lock") != old {
				t.Error("the file was changed")
			}
		})
	}
}

func TestHardLinkedLockFileIsNotWritten(t *testing.T) {
	sock := sockPath(t)
	must(t, os.WriteFile(sock+".other", nil, 0o600))
	must(t, os.Link(sock+".other", sock+".lock"))
	wantUnlocked(t, sock)
	if got := content(t, sock+".other"); got != "" {
		t.Errorf("the other name now holds %q", got)
	}
}

func TestDeadOwnerIsNotNamedAsHolder(t *testing.T) {
	sock := sockPath(t)
	spawn(t, "lock", sock).kill()
	f, err := openLock(sock + ".lock")
	must(t, err)
	must(t, f.Lock())
	_, err = TryLock(sock)
	must(t, f.Close())
	wantRefusal(t, err, CodeLocked, sock, "PATH is in use by another instance (lock PATH.lock held)")
}

func TestDirectoryAtTheLockPath(t *testing.T) {
	sock := sockPath(t)
	must(t, os.Mkdir(sock+".lock", 0o700))
	_, err := TryLock(sock)
	wantRefusal(t, err, CodeIO, sock, "opening lock PATH.lock: not a regular file (directory)")
}

func TestClosedLockRefusesUse(t *testing.T) {
	sock := sockPath(t)
	lock := mustLock(t, sock)
	raw, err := lock.SyscallConn()
	must(t, err)
	must(t, lock.Close())
	must(t, lock.Close())
	_, rawErr := lock.SyscallConn()
	_, listenErr := lock.Listen()
	_, clearErr := lock.ClearStale()
	for _, err := range []error{listenErr, clearErr, rawErr, raw.Control(func(uintptr) {})} {
		wantRefusal(t, err, CodeInvalidOption, sock, "the lock on PATH is closed; take it again")
		if !errors.Is(err, fs.ErrClosed) {
			t.Errorf("%v is not fs.ErrClosed", err)
		}
	}
}
