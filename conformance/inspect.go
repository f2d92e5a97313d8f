package conformance

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
	"github.com/solosock/solosock/spec"
)

// A status is an inspection's result. The zero owner is none.
type status struct {
	socket, lock string
	owner        peer.Owner
	waiters      int
}

func ownerOf(reply peer.Reply) peer.Owner {
	if reply.Owner == nil {
		return peer.Owner{}
	}
	return *reply.Owner
}

// finds requires an inspection to give want. It asks again only where the protocol
// allows another answer: /proc/locks can shift under its reader, and a starved
// waiter counts as hung.
func (in *instance) finds(path string, want status) {
	in.t.Helper()
	if !claimed(peer.Record) {
		return
	}
	eventually(in.t, func() error {
		in.t.Helper()
		reply := in.must(peer.Inspect(path))
		got := status{reply.Socket, reply.Lock, ownerOf(reply), reply.Waiters}
		if got == want {
			return nil
		}
		err := fmt.Errorf("%s found %+v, want %+v", in.name, got, want)
		if got.lock != "unknown" && got.waiters >= want.waiters {
			in.t.Fatal(err)
		}
		return err
	})
}

func (in *instance) findsSocket(path, want string) {
	in.t.Helper()
	if claimed(peer.Record) {
		equal(in.t, "socket", in.must(peer.Inspect(path)).Socket, want)
	}
}

// free is what an inspection can say here about a lock file that nobody holds.
func free() string {
	if ns := pidNamespace(); ns != 0 && ns != 4026531836 {
		return "unknown"
	}
	return "free"
}

// held is the same for one that is held. It ignores the device, which /proc/locks and
// stat disagree about on btrfs and overlayfs.
func held(t *testing.T, path string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		return "held"
	}
	line := regexp.MustCompile(fmt.Sprintf(`FLOCK .*:%d `, lstat(t, path+".lock").Ino))
	for range 4 {
		if table, _ := os.ReadFile("/proc/locks"); line.Match(table) { // gVisor has none
			return "held"
		}
	}
	return "unknown"
}

func testInspectDisturbsNothing(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		noneLeft := a.watchDescriptors(dir)
		a.finds(path, status{socket: "absent", lock: "free"})
		holdsOnly(t, dir)

		check(t, makeStale(path))
		write(t, path+".lock", "")
		unchanged := watch(t, dir, path, path+".lock")
		a.finds(path, status{socket: "stale", lock: free()})
		unchanged()
		noneLeft()

		for _, o := range obstacles {
			_, path := scratch(t)
			unchanged := o.place(t, path)
			a.finds(path, status{socket: "not-socket", lock: "free"})
			unchanged()
		}
	})
}

// An inspection that took the lock, however briefly, could refuse a starter. That is
// too brief to catch by trying, so this case reads the peer's calls.
func testInspectNeverTakesTheLock(t *testing.T) {
	needLinux(t, "strace")
	needProgram(t, "strace")
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		write(t, path+".lock", releasedRecord)
		impl.command = "strace -f --seccomp-bpf -y -e trace=flock -o '" + dir + "/calls' " + impl.command
		a := impl.start(t, "A")
		a.must(peer.Inspect(path))
		a.must(peer.Lock(dir + "/control"))
		a.end()
		calls := read(t, dir+"/calls")
		if strings.Contains(calls, "/s.lock>") || !strings.Contains(calls, "/control.lock>") {
			t.Fatalf("want a flock of control.lock and none of s.lock, got:\n%s", calls)
		}
	})
}

type recordVector struct {
	Name, Text string
	Owner      *peer.Owner
}

func recordVectors(t *testing.T) (vectors []recordVector) {
	check(t, json.Unmarshal(spec.Records, &vectors))
	if len(vectors) == 0 {
		t.Fatal("spec/records.json is empty")
	}
	// These would be unreadable in JSON, or impossible.
	const start = "solosock 1\npid=7\n"
	fill := func(n int) string { return start + strings.Repeat("\n", n-len(start)) }
	return append(vectors,
		recordVector{"not UTF-8", start + "host=\xff\n", nil},
		recordVector{"a line cut at 4096", fill(4090) + "host=abc\n", &peer.Owner{PID: 7}},
		recordVector{"a line that ends at 4096", fill(4089) + "host=a\npid=8\n", &peer.Owner{PID: 7, Host: "a"}},
	)
}

func testRecordVectors(t *testing.T) {
	vectors := recordVectors(t)
	each(t, func(t *testing.T, impl implementation) {
		for _, v := range vectors {
			t.Run(v.Name, func(t *testing.T) {
				_, path := scratch(t)
				write(t, path+".lock", v.Text)
				owner, want := peer.Owner{}, locked(path)
				if v.Owner != nil {
					owner = withLiveness(t, v.Owner, "unknown")
					if want = want.and(fmt.Sprint(": pid ", owner.PID)); owner.Host != "" {
						want = want.and(" on " + owner.Host)
					}
				}
				a := impl.start(t, "A")
				equal(t, "inspected owner", ownerOf(a.must(peer.Inspect(path))), owner)
				holdLock(t, path)
				equal(t, "refusal's owner", ownerOf(a.cannotOpen(path, want)), owner)
			})
		}
	})
}

func testLiveness(t *testing.T) {
	needLocalRecords(t)
	const noSuchPID = math.MaxInt32
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		write(t, path+".lock", "")
		a := impl.startIn(t, "A", unprivileged(t, dir, path+".lock"))
		for record, want := range map[string]string{
			localRecord(a.PID):     "alive",
			localRecord(1):         "alive", // by EPERM
			localRecord(noSuchPID): "dead",
			strings.Replace(localRecord(noSuchPID), "host=", "host=not-", 1):           onLinux("unknown", "dead"),
			fmt.Sprintf("solosock 1\npid=%d\nhost=%s\npidns=7\n", noSuchPID, hostname): "unknown",
		} {
			write(t, path+".lock", record)
			equal(t, record, ownerOf(a.must(peer.Inspect(path))).Liveness, want)
		}

		// A dead owner is never named as the holder.
		write(t, path+".lock", localRecord(noSuchPID))
		holdLock(t, path)
		equal(t, "refusal's owner", ownerOf(a.cannotOpen(path, locked(path))), peer.Owner{})
		a.finds(path, recordless(t, path, os.Getpid(), noSuchPID))
	})
}

// recordless is the status of a path whose lock is held by pid, which wrote no
// record. If deadPID is not 0, the file still has the record of that dead process.
func recordless(t *testing.T, path string, pid, deadPID int) status {
	t.Helper()
	want := status{socket: "absent", lock: held(t, path)}
	if want.lock == "held" && runtime.GOOS == "linux" {
		want.owner = peer.Owner{PID: pid, Host: hostname, Liveness: "alive"}
	} else if want.lock == "unknown" && deadPID != 0 {
		want.owner = peer.Owner{PID: deadPID, Host: hostname, Liveness: "dead"}
	}
	return want
}
