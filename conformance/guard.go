package conformance

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// guards opens path and guards it, and returns a client that it has accepted.
func (in *instance) guards(path string) *peer.Client {
	in.t.Helper()
	in.opens(path)
	in.send(peer.Guard())
	return in.client(path)
}

// repaired reports whether the instance answers at path and has the lock file.
func (in *instance) repaired(path string) error {
	if in.answered("guard") {
		in.t.Fatalf("%s's guard ended: %v", in.name, in.await("guard"))
	}
	if text, _ := os.ReadFile(path + ".lock"); claimed(peer.Record) && !strings.HasPrefix(string(text), fmt.Sprintf("solosock 1\npid=%d\n", in.PID)) {
		return fmt.Errorf("the lock file holds %q, not %s's record", text, in.name)
	}
	if !claimed(peer.Record) && (!exists(path+".lock") || held(in.t, path) != "held") {
		return fmt.Errorf("%s does not hold the lock file", in.name)
	}
	return in.reachable(path)
}

// recovers waits for the repair, and logs how long that took.
func (in *instance) recovers(path string) {
	in.t.Helper()
	start := time.Now()
	eventually(in.t, func() error { return in.repaired(path) })
	in.t.Logf("repaired in %v", time.Since(start).Round(time.Millisecond))
	lockIsHeld(in.t, path)
}

// stopsGuarding closes a listener that was never lost.
func (in *instance) stopsGuarding(dir, path string) {
	in.t.Helper()
	in.must(peer.Close())
	in.succeeds("guard")
	holdsOnly(in.t, dir, "s.lock")
	lockIsFree(in.t, path)
}

func testGuardRepairs(t *testing.T) {
	want := access{0o620, spareGroup()}
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for name, suffixes := range map[string][]string{"socket": {""}, "lock file": {".lock"}, "both": {"", ".lock"}} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				dir, path := scratch(t)
				a := impl.start(t, "A")
				noneLeft := a.watchDescriptors(dir)
				a.must(want.ask(peer.Open(path, "A")))
				a.send(peer.Guard())
				clients := []*peer.Client{a.client(path)}
				for range 2 { // twice, since the new files must be guarded too
					var queued []*peer.Client
					a.meanwhile(func() {
						for range 8 {
							queued = append(queued, dial(t, path))
						}
						for _, suffix := range suffixes {
							remove(t, path+suffix)
						}
					})
					a.recovers(path)
					equal(t, "socket", accessOf(lstat(t, path)), want)
					for _, c := range queued {
						_, err := c.ReadLine()
						check(t, err)
					}
					clients = append(clients, queued...)
					for _, c := range clients {
						check(t, c.Echo())
					}
				}
				a.stopsGuarding(dir, path)
				noneLeft()
			})
		}
	})
}

func testGuardRepairsASeparatelyHeldLock(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		a.must(peer.Lock(path))
		a.must(peer.Listen("A"))
		a.send(peer.Guard())
		remove(t, path+".lock", path)
		a.recovers(path)
		a.must(peer.Close())
		a.succeeds("guard")
		lockIsHeld(t, path)
		a.must(peer.Unlock())
		lockIsFree(t, path)
	})
}

func testGuardSurvivesSystemdTmpfiles(t *testing.T) {
	needLinux(t, "systemd-tmpfiles")
	needProgram(t, "systemd-tmpfiles")
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		_, config := scratch(t)
		write(t, config, "e "+dir+" - - - 0\n") // empty it, whatever the files' age
		clean := func() ([]byte, error) {
			write(t, dir+"/litter", "")
			// Given a file, it reads no other configuration.
			return exec.Command("systemd-tmpfiles", "--clean", "--prefix="+dir, config).CombinedOutput()
		}
		if out, err := clean(); err != nil && strings.Contains(string(out), "statx(") {
			t.Skipf("needs a kernel whose statx serves systemd-tmpfiles: %s", out)
		}
		a := impl.start(t, "A")
		client := a.guards(path)
		a.meanwhile(func() {
			if out, err := clean(); err != nil {
				t.Fatalf("systemd-tmpfiles: %v\n%s", err, out)
			}
			equal(t, "the litter exists", exists(dir+"/litter"), false)
			// Whether a held lock is spared depends on its version.
			t.Logf("deleted the socket: %v; deleted the lock file: %v", !exists(path), !exists(path+".lock"))
		})
		a.recovers(path)
		check(t, client.Echo())
		a.stopsGuarding(dir, path)
	})
}

// A's lock file is deleted; B takes the new one, as a starter does before its probe,
// and keeps it through several of A's checks; B lets go, and then keeps trying to open.
func testStartersNeverMakeAGuardLose(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, b := impl.start(t, "A"), impl.other().start(t, "B")
		client := a.guards(path)
		a.meanwhile(func() {
			remove(t, path+".lock")
			b.must(peer.Lock(path))
		})
		b.refuses(peer.Listen("B"), live(path))
		a.staysQuiet("guard")
		b.must(peer.Unlock())
		eventually(t, func() error {
			if reply := b.call(peer.Open(path, "B")); reply.OK || claimed(peer.Codes) && reply.Code != "live" && reply.Code != "locked" {
				t.Fatalf("B, starting beside A, got %v", reply)
			}
			return a.repaired(path)
		})
		b.cannotOpen(path, lockedBy(path, a))
		check(t, client.Echo())
		a.stopsGuarding(dir, path)
	})
}

// Both of A's files are deleted, and B opens before A looks again.
func testGuardReportsASuccessor(t *testing.T) {
	pairsAtOnce(t, func(t *testing.T, first, second implementation) {
		_, path := scratch(t)
		a, b := first.start(t, "A"), second.start(t, "B")
		client := a.guards(path)
		var unchanged func()
		a.meanwhile(func() {
			remove(t, path, path+".lock")
			b.opens(path)
			unchanged = watch(t, path, path+".lock")
		})
		lost(path, somethingElse).match(t, "A's guard", a.await("guard"))
		check(t, client.Echo())
		a.must(peer.Close())
		unchanged()
		b.serves(path)
		a.cannotOpen(path, lockedBy(path, b))
	})
}

const somethingElse = "something else is at the path"

func testGuardSaysWhyItLost(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for why, damage := range map[string]func(t *testing.T, dir, path string) (unchanged func()){
			somethingElse: func(t *testing.T, dir, path string) func() {
				write(t, dir+"/file", "data")
				check(t, os.Rename(dir+"/file", path))
				return watch(t, path)
			},
			"the socket is gone and another instance holds the lock": func(t *testing.T, dir, path string) func() {
				remove(t, path, path+".lock")
				holdLock(t, path)
				if onNFS() { // where closing the deleted lock file changes the directory
					return watch(t, path+".lock")
				}
				return watch(t, dir, path+".lock")
			},
			"its directory is gone": func(t *testing.T, dir, _ string) func() {
				if onNFS() {
					t.Skip("NFS cannot remove a directory in which a file is open")
				}
				check(t, os.RemoveAll(dir))
				return func() { equal(t, "the directory exists", exists(dir), false) }
			},
		} {
			t.Run(why, func(t *testing.T) {
				dir, path := scratch(t)
				a := impl.start(t, "A")
				a.opens(path)
				unchanged := damage(t, dir, path)
				a.refuses(peer.Guard(), lost(path, why))
				a.must(peer.Close())
				unchanged()
			})
		}
	})
}

func testGuardRetriesAFailureThatProvesNothing(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		for step, suffix := range map[string]string{"binding": "", "opening lock": ".lock"} {
			t.Run(step, func(t *testing.T) {
				t.Parallel()
				dir, path := scratch(t)
				a := impl.startIn(t, "A", unprivileged(t, dir))
				a.opens(path)
				remove(t, slices.Compact([]string{path, path + suffix})...)
				check(t, os.Chmod(dir, 0o500))
				a.send(peer.Guard())
				a.refuses(peer.GuardFailure(), failed(step, path+suffix, unix.EACCES))
				a.staysQuiet("guard")
				check(t, os.Chmod(dir, 0o700))
				a.recovers(path)

				a.end() // with the guard still running
				holdsOnly(t, dir, "s.lock")
			})
		}
	})
}

// A repair that works is no failure, so the first that A tells of is the later one.
func testGuardTellsOnlyOfFailures(t *testing.T) {
	eachAtOnce(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.startIn(t, "A", unprivileged(t, dir))
		a.guards(path)
		a.send(peer.GuardFailure())
		remove(t, path+".lock")
		a.recovers(path)
		a.meanwhile(func() {
			remove(t, path)
			check(t, os.Chmod(dir, 0o500))
		})
		failed("binding", path, unix.EACCES).match(t, "A's guard", a.await("guard-failure"))
		a.must(peer.Close())
		a.succeeds("guard")
	})
}
