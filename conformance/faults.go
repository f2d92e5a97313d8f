package conformance

import (
	"os"
	"os/user"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These are the failures that a real filesystem can be made to give. The replay
// injects the rest.

func testDiskFailureNamesTheStep(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, c := range []struct {
			name, options, step, suffix string
			cause                       error
			left                        []string
		}{
			{"read-only", "ro", "opening lock", ".lock", unix.EROFS, nil},
			{"no inode for the lock", "nr_inodes=1", "opening lock", ".lock", unix.ENOSPC, nil},
			{"no inode for the socket", "nr_inodes=2", "binding", "", unix.ENOSPC, []string{"s.lock"}},
		} {
			t.Run(c.name, func(t *testing.T) {
				dir, path := scratch(t)
				a := impl.startIn(t, "A", container(t, dir, c.options))
				noneLeft := a.watchDescriptors(dir)
				a.cannotOpen(path, failed(c.step, path+c.suffix, c.cause))
				holdsOnly(t, a.sees(dir), c.left...)
				if c.left != nil {
					lockIsFree(t, a.sees(path))
				}
				noneLeft()
			})
		}
	})
}

func testNoRoomForTheRecordIsNoFailure(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.startIn(t, "A", container(t, dir, "nr_blocks=1"))
		write(t, a.sees(dir+"/filler"), "x")
		a.must(peer.Open(path, "A"))
		a.serves(a.sees(path))
		equal(t, "lock file", read(t, a.sees(path+".lock")), "")
		a.must(peer.Close())
	})
}

func testUnwritableDirectoryNamesTheStep(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, _ := scratch(t)
		write(t, dir+"/absent.lock", "")
		write(t, dir+"/stale.lock", "")
		check(t, makeStale(dir+"/stale"))
		a := impl.startIn(t, "A", unprivileged(t, dir, dir+"/absent.lock", dir+"/stale.lock", dir+"/stale"))
		noneLeft := a.watchDescriptors(dir)
		a.opens(dir + "/open")
		check(t, os.Chmod(dir, 0o500))

		a.cannotOpen(dir+"/new", failed("opening lock", dir+"/new.lock", unix.EACCES))
		a.cannotOpen(dir+"/absent", failed("binding", dir+"/absent", unix.EACCES))
		a.cannotOpen(dir+"/stale", failed("removing stale socket", dir+"/stale", unix.EACCES))
		a.refuses(peer.Close(), failed("removing socket", dir+"/open", unix.EACCES))
		for _, name := range []string{"/absent", "/stale", "/open"} {
			lockIsFree(t, dir+name)
		}
		noneLeft()
	})
}

func testUnwritableLockFileNamesItsOwner(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		check(t, os.WriteFile(path+".lock", nil, 0o400))
		a := impl.startIn(t, "A", unprivileged(t, dir, path+".lock"))
		want := failed("opening lock", path+".lock", unix.EACCES)
		a.cannotOpen(path, want)

		needRoot(t)
		check(t, os.Chown(path+".lock", 54321, 54321))
		a.cannotOpen(path, want.and(" (owned by uid 54321)"))

		// After a start under sudo, the cause is the file's owner, even while root holds it.
		root, err := user.LookupId("0")
		check(t, err)
		check(t, os.Chown(path+".lock", 0, 0))
		holdLock(t, path)
		a.cannotOpen(path, want.and(" (owned by "+root.Username+", uid 0)"))
		holdsOnly(t, dir, "s.lock")
	})
}
