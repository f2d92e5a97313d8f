package conformance

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases are about a standby whose files go wrong. The replay fails single calls.

// A slow machine makes fewer attempts, so only a standby that skips its sleeps can fail this.
func testStandbyWithoutATicketBacksOff(t *testing.T) {
	needClaims(t, peer.Codes) // the attempts are counted in the message
	for fault, stage := range map[string]func(t *testing.T, dir, path string){
		"a file at the queue":     func(t *testing.T, _, path string) { write(t, path+".queue", "") },
		"an unwritable directory": func(t *testing.T, dir, _ string) { check(t, os.Chmod(dir, 0o500)) },
	} {
		for _, last := range []func(string) refusal{locked, live} {
			t.Run(fault+", "+last("").code, func(t *testing.T) {
				eachAtOnce(t, func(t *testing.T, impl implementation) {
					dir, path := scratch(t)
					listening(t, path)
					if release := holdLock(t, path); last(path) == live(path) {
						release()
					}
					a := impl.startIn(t, "A", unprivileged(t, dir, path, path+".lock"))
					stage(t, dir, path)
					got := gaveUp(t, a.call(peer.Wait(path, "A").WithTimeout(time.Second)), path, last(path))
					// This leaves room for the first short sleeps, and for any jitter.
					if most := 30 + int(got.waited/(pollLimit/10)); got.attempts < 1 || got.attempts > most {
						t.Fatalf("A made %d attempts in %v, want 1 to %d", got.attempts, got.waited, most)
					}
				})
			})
		}
	}
}

// A holds the lock and has no socket, as a daemon does while it starts or drains:
//
//	B is refused, and queues
//	a cleaner deletes the lock file
//	B goes on waiting for A, though it could lock a new file
//	A lets go, and B takes over under a new file
func testStandbyWaitsForTheHolderOfADeletedLockFile(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for op, ask := range map[string]func(string, string) peer.Request{"wait": peer.Wait, "wait-lock": waitLock} {
			t.Run(op, func(t *testing.T) {
				t.Parallel()
				_, path := scratch(t)
				a, b := impl.other().start(t, "A"), impl.start(t, "B")
				a.must(peer.Lock(path))
				b.queues(ask(path, "B"))
				remove(t, path+".lock")
				b.staysQuiet(op)
				a.must(peer.Unlock())
				b.succeeds(op)
				a.cannotOpen(path, lockedBy(path, b))
			})
		}
	})
}

// smallDisk returns a socket path on a tmpfs that has so many inodes, its root's included.
// The path leads through a container's root, so that peers outside can share it.
func smallDisk(t *testing.T, impl implementation, inodes int) (dir, path string) {
	t.Helper()
	dir, path = scratch(t)
	keeper := impl.startIn(t, "keeper", container(t, dir, fmt.Sprint("nr_inodes=", inodes)))
	return keeper.sees(dir), keeper.sees(path)
}

// The queue, three tickets and their addresses take the last inodes, and then the lock is released.
func testTicketsGiveWayToTheSocket(t *testing.T) {
	t.Parallel()
	teams(t, 3, func(t *testing.T, waiters []*instance) {
		dir, path := smallDisk(t, implementations[0], 3+2*len(waiters))
		release := holdLock(t, path)
		for _, in := range waiters {
			in.standsBy(peer.Wait(path, in.name))
		}
		release()
		allAreServed(t, waiters, path)
		holdsOnly(t, dir, "s.lock")
	})
}

// The holder's socket has the last inode. Once it is free, each standby's mkdir races
// the others' bind for it.
func testEveryStandbyIsServedOnAFullDisk(t *testing.T) {
	t.Parallel()
	teams(t, 4, func(t *testing.T, team []*instance) {
		dir, path := smallDisk(t, implementations[0], 3)
		holder, waiters := team[0], team[1:]
		for range 15 {
			holder.must(peer.Open(path, holder.name))
			for _, in := range waiters {
				in.send(peer.Wait(path, in.name))
				in.must(peer.Inspect(path)) // so it has read the request to wait
			}
			holder.must(peer.Close())
			allAreServed(t, waiters, path)
			holdsOnly(t, dir, "s.lock")
		}
	})
}

// allAreServed makes no connection, since one that lingered would keep the socket's inode.
func allAreServed(t *testing.T, waiters []*instance, path string) {
	t.Helper()
	for waiters = slices.Clone(waiters); len(waiters) > 0; {
		served := firstServed(t, waiters)
		served.succeeds("wait")
		equal(t, "the socket exists", exists(path), true)
		served.must(peer.Close())
		waiters = slices.DeleteFunc(waiters, func(in *instance) bool { return in == served })
	}
}

func testDiskThatIsFullWithoutTheQueueEndsTheWait(t *testing.T) {
	t.Parallel()
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.startIn(t, "A", container(t, dir, "nr_inodes=2"))
		a.refuses(peer.Wait(path, "A"), failed("binding", path, unix.ENOSPC))
		a.refuses(peer.WaitLock(path+"2"), failed("opening lock", path+"2.lock", unix.ENOSPC))
		holdsOnly(t, a.sees(dir), "s.lock")
		lockIsFree(t, a.sees(path))
	})
}
