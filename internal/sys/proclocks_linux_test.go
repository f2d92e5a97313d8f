package sys

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLockTableIsTrustedOnlyWhenWhole(t *testing.T) {
	id := FileID{device: unix.Mkdev(0xfe, 1), inode: 131}
	const ours = "2: FLOCK  ADVISORY  WRITE 4242 fe:01:131 0 EOF\n"
	long := strings.Repeat("1: FLOCK  ADVISORY  WRITE 9 fe:01:1131 0 EOF\n", 100)
	for _, tc := range []struct {
		name      string
		readings  []string
		container bool
		state     Answer
		pid       int
	}{
		{"held", []string{ours}, false, Yes, 4242},
		{"held, in a container", []string{ours}, true, Yes, 4242},
		{"empty", []string{""}, false, No, 0},
		{"empty, in a container", []string{""}, true, Unknown, 0},
		{"an fcntl lock", []string{"1: POSIX  ADVISORY  WRITE 7 fe:01:131 0 EOF\n"}, false, No, 0},
		{"a blocked request", []string{"2: -> FLOCK  ADVISORY  WRITE 7 fe:01:131 0 EOF\n" + ours}, false, Yes, 4242},
		{"another device", []string{"1: FLOCK  ADVISORY  WRITE 7 00:2a:131 0 EOF\n"}, false, Unknown, 0},
		{"long and steady", []string{long, long}, false, No, 0},
		{"long, and missed at first", []string{long, long + ours}, false, Yes, 4242},
		{"long and shifting", []string{long, long + long, long, long + long}, false, Unknown, 0},
		{"unreadable", nil, false, Unknown, 0},
	} {
		pidns := uint64(initialPIDNamespace)
		if tc.container {
			pidns++
		}
		state, pid := searchLocks(id, id.device, pidns, func() (table string, err error) {
			if len(tc.readings) == 0 {
				return "", fs.ErrPermission
			}
			table, tc.readings = tc.readings[0], tc.readings[1:]
			return table, nil
		})
		if state != tc.state || pid != tc.pid {
			t.Errorf("%s: got %v by %d, want %v by %d", tc.name, state, pid, tc.state, tc.pid)
		}
	}
}

// Two subvolumes of one mount each have a file of this inode number, so the table lists
// a lock on either in the same way.
func TestLockUnderTheMountsDeviceIsCheckedAgainstItsHolder(t *testing.T) {
	f, err := CreateNew(t.TempDir() + "/lock")
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close() //nolint:errcheck // nothing was written
	info, err := f.Stat()
	if err != nil {
		t.Fatal(err)
	}
	open, twin := info.ID, FileID{device: info.ID.device + 1, inode: info.ID.inode}
	us, unseen := os.Getpid(), math.MaxInt32
	by := func(pid int) string {
		return fmt.Sprintf("1: FLOCK  ADVISORY  WRITE %d abc:17:%d 0 EOF\n", pid, open.inode)
	}
	for _, tc := range []struct {
		name  string
		id    FileID
		table string
		state Answer
		pid   int
	}{
		{"the holder has the file open", open, by(us), Yes, us},
		{"it has the other file open", twin, by(us), Unknown, 0},
		{"its descriptors cannot be listed", twin, by(unseen) + by(us), Yes, unseen},
		{"a certain holder comes later", open, by(unseen) + by(us), Yes, us},
	} {
		if state, pid := matchLock(tc.table, tc.id, unix.Mkdev(0xabc, 0x17)); state != tc.state || pid != tc.pid {
			t.Errorf("%s: got %v by %d, want %v by %d", tc.name, state, pid, tc.state, tc.pid)
		}
	}
}

// The kernel resumes the table by line number, so a lock that is released between two reads
// hides the line after it. No seam lies between the reads, so this races another goroutine.
func TestHeldLockNeverLooksFreeWhileOthersComeAndGo(t *testing.T) {
	dir := t.TempDir()
	files := make([]*os.File, 24) // a table of about 1 KB, which counts as short
	for i := range files {
		f, err := os.Create(fmt.Sprint(dir, "/", i))
		if err == nil {
			defer f.Close()
			err = unix.Flock(int(f.Fd()), unix.LOCK_EX)
		}
		if err != nil {
			t.Fatal(err)
		}
		files[i] = f
	}
	var over atomic.Bool
	var churn sync.WaitGroup
	churn.Go(func() {
		for fd := int(files[0].Fd()); !over.Load(); {
			_, _ = unix.Flock(fd, unix.LOCK_UN), unix.Flock(fd, unix.LOCK_EX)
		}
	})
	defer churn.Wait()
	defer over.Store(true)
	for i := range 1000 {
		name := files[1+i%(len(files)-1)].Name()
		info, err := Lstat(name)
		if err != nil {
			t.Fatal(err)
		}
		if state, _ := Locked(name, info.ID); state == No {
			t.Fatalf("%s looked free at look %d", name, i)
		}
	}
}
