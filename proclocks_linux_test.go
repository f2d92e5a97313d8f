package solosock

import (
	"io/fs"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func TestLockTableIsTrustedOnlyWhenWhole(t *testing.T) {
	id := fileID{device: unix.Mkdev(0xfe, 1), inode: 131}
	const ours = "2: FLOCK  ADVISORY  WRITE 4242 fe:01:131 0 EOF\n"
	long := strings.Repeat("1: FLOCK  ADVISORY  WRITE 9 fe:01:1131 0 EOF\n", 100)
	for _, tc := range []struct {
		name      string
		readings  []string
		container bool
		state     LockState
		pid       int
	}{
		{"held", []string{ours}, false, LockHeld, 4242},
		{"held, in a container", []string{ours}, true, LockHeld, 4242},
		{"empty", []string{""}, false, LockFree, 0},
		{"empty, in a container", []string{""}, true, LockUnknown, 0},
		{"an fcntl lock", []string{"1: POSIX  ADVISORY  WRITE 7 fe:01:131 0 EOF\n"}, false, LockFree, 0},
		{"a blocked request", []string{"2: -> FLOCK  ADVISORY  WRITE 7 fe:01:131 0 EOF\n" + ours}, false, LockHeld, 4242},
		{"another device", []string{"1: FLOCK  ADVISORY  WRITE 7 00:2a:131 0 EOF\n"}, false, LockUnknown, 0},
		{"long and steady", []string{long, long}, false, LockFree, 0},
		{"long, and missed at first", []string{long, long + ours}, false, LockHeld, 4242},
		{"long and shifting", []string{long, long + long, long, long + long}, false, LockUnknown, 0},
		{"unreadable", nil, false, LockUnknown, 0},
	} {
		pidns := uint64(initialPIDNamespace)
		if tc.container {
			pidns++
		}
		state, pid := searchLocks(id, pidns, func() (table string, err error) {
			if len(tc.readings) == 0 {
				return "", fs.ErrPermission
			}
			table, tc.readings = tc.readings[0], tc.readings[1:]
			return table, nil
		})
		if state != tc.state || pid != tc.pid {
			t.Errorf("%s: got %s by %d, want %s by %d", tc.name, state, pid, tc.state, tc.pid)
		}
	}
}

func TestInspectNeverMakesAStarterFail(t *testing.T) {
	sock := sockPath(t)
	var inspectors sync.WaitGroup
	inspectors.Go(func() {
		for range 20 {
			if _, err := Inspect(sock); err != nil {
				t.Error(err)
			}
		}
	})
	cycleUntil(t, sock, &inspectors)
}
