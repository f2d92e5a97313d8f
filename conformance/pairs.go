package conformance

import (
	"os"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// In each case here A comes first and B later, in every pairing of implementations.

func testSecondInstanceIsRefused(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		noneLeft := b.watchDescriptors(dir)
		a.opens(path)
		unchanged := watch(t, path, path+".lock")
		b.cannotOpen(path, lockedBy(path, a))
		b.refuses(peer.Lock(path), lockedBy(path, a))
		a.cannotOpen(path, lockedBy(path, a).and(thisProcess))
		unchanged()
		noneLeft()
		a.serves(path)

		a.must(peer.Close())
		equal(t, "replacedStale", b.opens(path).ReplacedStale, false)
		a.must(peer.Close()) // a second close must spare B's socket, which may have A's old inode number
		b.serves(path)
		a.cannotOpen(path, lockedBy(path, b))
	})
}

func testEachReadsTheOthersRecord(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		before := time.Now().Unix()
		a.opens(path)
		owner := b.cannotOpen(path, lockedBy(path, a)).Owner
		// The kernel's coarse clock can be a tick behind ours.
		if owner == nil || owner.Since < before-1 || owner.Since > time.Now().Unix() {
			t.Fatalf("got the owner %+v, want one since %d", owner, before)
		}
		equal(t, "owner", *owner, peer.Owner{PID: a.PID, Host: hostname, Since: owner.Since, Liveness: ifLocal("alive")})
		b.finds(path, status{socket: "live", lock: held(t, path), owner: *owner})

		a.must(peer.Close())
		b.finds(path, status{socket: "absent", lock: free()})
	})
}

func testKilledHolderIsReplaced(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		owner := b.cannotOpen(path, lockedBy(path, a)).Owner
		a.kill()
		b.finds(path, status{socket: "stale", lock: free(), owner: withLiveness(t, owner, ifLocal("dead"))})
		equal(t, "replacedStale", b.opens(path).ReplacedStale, true)
	})
}

func testHolderWhoseSocketIsDeletedStillExcludes(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		check(t, os.Remove(path))
		b.cannotOpen(path, lockedBy(path, a))
		holdsOnly(t, dir, "s.lock")
		a.must(peer.Close())
		b.opens(path)
	})
}

func testHolderWhoseLockFileIsDeletedStillExcludes(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		check(t, os.Remove(path+".lock"))
		b.cannotOpen(path, live(path))
		a.serves(path)
	})
}

// A opens; a cleaner deletes both its files; B opens; A closes, and closes again.
func testCloseSparesASuccessor(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		remove(t, path, path+".lock")
		b.opens(path)
		unchanged := watch(t, path, path+".lock")
		a.must(peer.Close())
		a.must(peer.Close())
		unchanged()
		b.serves(path)
		a.cannotOpen(path, lockedBy(path, b))
	})
}

func testTwoSpellingsExcludeEachOther(t *testing.T) {
	pairs(t, func(t *testing.T, first, second implementation) {
		dir, path := scratch(t)
		check(t, os.Mkdir(dir+"/sub", 0o700))
		check(t, os.Symlink(".", dir+"/alias"))
		a, b := first.start(t, "A"), second.start(t, "B")
		a.opens(path)
		for _, spelling := range []string{dir + "//s", dir + "/./s", dir + "/sub/../s", dir + "/alias/s"} {
			b.cannotOpen(spelling, lockedBy(spelling, a))
		}
	})
}

// Both are pid 1 in their own containers. A pid file would fail here: B would find its
// own pid in it, and take A for alive even after the kill.
func testContainersSharingAVolume(t *testing.T) {
	inside := container(t, "", "")
	pairs(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.startIn(t, "A", inside), second.startIn(t, "B", inside)
		equal(t, "B's pid", b.PID, a.PID)
		a.opens(path)
		owner := b.cannotOpen(path, lockedBy(path, a)).Owner
		// The kernel hides A's lock from B, who must not take that for "free".
		b.finds(path, status{socket: "live", lock: "unknown", owner: withLiveness(t, owner, "unknown")})
		a.kill()
		equal(t, "replacedStale", b.opens(path).ReplacedStale, true)
	})
}

func withLiveness(t *testing.T, owner *peer.Owner, liveness string) peer.Owner {
	t.Helper()
	if !claimed(peer.Record) {
		return peer.Owner{} // nothing is compared with it
	}
	if owner == nil {
		t.Fatal("the refusal has no owner")
	}
	return peer.Owner{PID: owner.PID, Host: owner.Host, Since: owner.Since, Version: owner.Version, Liveness: liveness}
}

func remove(t *testing.T, names ...string) {
	t.Helper()
	for _, name := range names {
		check(t, os.Remove(name))
	}
}
