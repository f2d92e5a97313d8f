package conformance

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

func testLockOutlivesItsListeners(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a, b := impl.start(t, "A"), impl.other().start(t, "B")
		a.must(peer.Lock(path))
		for range 2 {
			holdsOnly(t, dir, "s.lock")
			b.cannotOpen(path, lockedBy(path, a))
			a.must(peer.Listen("A"))
			a.refuses(peer.Listen("A2"), invalidOption("the lock on "+path+" already has a listener; close that first"))
			a.refuses(peer.ClearStale(), live(path))
			a.serves(path)
			a.must(peer.Close())
		}

		a.must(peer.Listen("A"))
		a.must(peer.Unlock())
		holdsOnly(t, dir, "s.lock")
		b.opens(path)

		closed := invalidOption("the lock on " + path + " is closed; take it again")
		a.refuses(peer.Listen("A"), closed)
		a.refuses(peer.ClearStale(), closed)
		a.must(peer.Unlock())
		a.must(peer.Close())
		b.serves(path)
		a.cannotOpen(path, lockedBy(path, b))
	})
}

// After a hot reload, the instance in the way is the process itself.
func testRefusalSaysWhenTheHolderIsThisProcess(t *testing.T) {
	needLocalRecords(t)
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		a.opens(path)
		want := lockedBy(path, a).and(thisProcess)
		a.cannotOpen(path, want)
		a.refuses(peer.Lock(path), want)
		gaveUp(t, a.call(peer.WaitLock(path).WithTimeout(brief)), path, want)
		plant(t, path, ticketName(1)) // so that its turn to try never comes
		gaveUp(t, a.call(peer.WaitLock(path).WithTimeout(brief)), path, want)

		// In another namespace, the same number is another process.
		write(t, path+".lock", fmt.Sprintf("solosock 1\npid=%d\nhost=%s\npidns=7\n", a.PID, hostname))
		a.cannotOpen(path, lockedBy(path, a))
		write(t, path+".lock", strings.Replace(localRecord(a.PID), "host="+hostname, "host=elsewhere", 1))
		a.cannotOpen(path, locked(path).and(fmt.Sprintf(": pid %d on elsewhere", a.PID)).and(onLinux("", thisProcess)))
	})
}

func testLockPathIsNotARegularFile(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		for _, o := range slices.Concat(obstacles, []obstacle{{"socket", "socket", makeStale}}) {
			if o.kind == "regular file" {
				continue
			}
			t.Run(o.name, func(t *testing.T) {
				dir, path := scratch(t)
				unchanged := o.place(t, path+".lock")
				a := impl.start(t, "A")
				noneLeft := a.watchDescriptors(dir)
				want := failed("opening lock", path+".lock", "not a regular file ("+o.kind+")")
				a.cannotOpen(path, want)
				a.refuses(peer.Lock(path), want)
				a.finds(path, status{socket: "absent", lock: "unknown"})
				unchanged()
				noneLeft()
			})
		}
	})
}

func testForeignLockFileServesUnchanged(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		a := impl.start(t, "A")
		for _, text := range []string{
			"1", "1\n", strconv.Itoa(a.PID) + "\n", "\x00\xff\xfe\x7fELF", "solosock", "solosocket\n", strings.Repeat("huge", 1<<18),
			"solosock is on my list\n", "solosock ", "solosock \n", "solosock 1", "solosock 1\r", "solosock 1\rx\n", "solosock 1 \n",
			"solosock 1.0\n", "solosock +1\n", "solosock \u0661\n", "solosock 1234567890\n", "\n" + releasedRecord,
		} {
			_, path := scratch(t)
			write(t, path+".lock", text)
			check(t, os.Chmod(path+".lock", 0o664))
			unchanged := watch(t, path+".lock")
			a.opens(path)
			lockIsHeld(t, path)
			a.must(peer.Close())
			if read(t, path+".lock") != text {
				t.Fatalf("a lock file that held %.40q was written to", text)
			}
			unchanged()
		}
	})
}

func testHardLinkedLockFileIsNotWritten(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		write(t, dir+"/data", "")
		check(t, os.Link(dir+"/data", path+".lock"))
		unchanged := watch(t, dir+"/data")
		a := impl.start(t, "A")
		a.opens(path)
		a.must(peer.Close())
		unchanged()
	})
}

func testLockFileOverwrittenWhileHeldIsNotWrittenAgain(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a := impl.start(t, "A")
		for _, text := range []string{"4242\n", "solosock is on my list\n"} {
			write(t, path+".lock", "")
			a.opens(path)
			write(t, path+".lock", text)
			a.must(peer.Close())
			equal(t, "lock file", read(t, path+".lock"), text)
		}
	})
}

const releasedRecord = "solosock 1\npid=0\n"

// localRecord returns the record of a process beside us, without its start time.
func localRecord(pid int) string {
	text := fmt.Sprintf("solosock 1\npid=%d\nhost=%s\n", pid, hostname)
	if ns := pidNamespace(); ns != 0 {
		text += fmt.Sprintf("pidns=%d\n", ns)
	}
	return text
}

func testRecordIsWrittenAndReleased(t *testing.T) {
	needLocalRecords(t)
	each(t, func(t *testing.T, impl implementation) {
		a := impl.start(t, "A")
		holds := func(path, pattern string) {
			t.Helper()
			if text := read(t, path+".lock"); len(text) > 4096 || !regexp.MustCompile(`^`+pattern+`\n*$`).MatchString(text) {
				t.Fatalf("the lock file holds %d bytes, %.200q; want %q", len(text), text, pattern)
			}
		}
		for _, old := range []string{
			"", releasedRecord, localRecord(1), localRecord(a.PID), "solosock 2\n\xff", "solosock 1\r\n", "solosock 123456789\r\n",
			"solosock 1\nhost=" + strings.Repeat("long", 100), "solosock 1\nhost=" + strings.Repeat("huge", 10000),
		} {
			_, path := scratch(t)
			write(t, path+".lock", old)
			a.opens(path)
			holds(path, regexp.QuoteMeta(localRecord(a.PID))+`since=\d+\n`)
			a.must(peer.Close())
			holds(path, releasedRecord)
		}
	})
}
