package conformance

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// access is a file's permission bits and group.
type access struct{ mode, gid int }

func (a access) String() string { return fmt.Sprintf("mode %04o and group %d", a.mode, a.gid) }

func accessOf(st unix.Stat_t) access { return access{int(st.Mode & 0o7777), int(st.Gid)} }

func (a access) ask(r peer.Request) peer.Request {
	return r.WithMode(uint32(a.mode)).WithGroup(strconv.Itoa(a.gid))
}

func testModeAndGroup(t *testing.T) {
	own, err := user.LookupGroupId(strconv.Itoa(os.Getegid()))
	check(t, err)
	spare := spareGroup()
	underEachUmask(t, func(t *testing.T, a *instance, _ string) {
		_, path := scratch(t)
		open := peer.Open(path, "A")
		a.must(open)
		born := accessOf(lstat(t, path+".lock"))
		equal(t, "lock file", born, access{0o600, born.gid})
		a.must(peer.Close())

		for _, c := range []struct {
			r    peer.Request
			want access
		}{
			{open, access{0o600, born.gid}},
			{open.WithGroup(""), access{0o600, born.gid}},
			{open.WithMode(0o200), access{0o200, born.gid}},
			{open.WithMode(0o777), access{0o777, born.gid}},
			{open.WithGroup(own.Name), access{0o660, os.Getegid()}},
			{open.WithGroup(strconv.Itoa(spare)), access{0o660, spare}},
			{access{0o600, spare}.ask(open), access{0o600, spare}},
		} {
			a.must(c.r)
			equal(t, c.r.String(), accessOf(lstat(t, path)), c.want)
			a.must(peer.Close())
		}
		if claimed(peer.LockAlone) {
			a.must(peer.Lock(path))
			a.must(access{0o620, spare}.ask(peer.Listen("A")))
			equal(t, "socket", accessOf(lstat(t, path)), access{0o620, spare})
		}
	})
}

// A client dials all through the open, and looks at the socket after each attempt.
func testNoPermissionWindow(t *testing.T) {
	final := access{0o660, spareGroup()}
	underEachUmask(t, func(t *testing.T, a *instance, umask string) {
		_, path := scratch(t)
		for range 25 {
			a.send(final.ask(peer.Open(path, "A")))
			check(t, a.throughout("open", func() error { return lookForWindow(a, path, final, umask) }))
			a.succeeds("open")
			a.must(peer.Close())
		}
	})
}

func lookForWindow(a *instance, path string, final access, umask string) error {
	connected := connect(path) == nil
	var st unix.Stat_t
	if unix.Lstat(path, &st) == nil {
		// Only Linux can make a socket private from birth.
		if seen := accessOf(st); seen != final && (connected || runtime.GOOS == "linux" && seen.mode&0o077 != 0) {
			return fmt.Errorf("the socket had %v (connected: %v) on its way to %v", seen, connected, final)
		}
	}
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", a.HostPID()))
	if _, rest, found := strings.Cut(string(status), "Umask:\t"); found && !strings.HasPrefix(rest, umask) {
		return fmt.Errorf("the umask changed from %s to %.4s", umask, rest)
	}
	return nil
}

func testOnlyTheGroupGetsIn(t *testing.T) {
	needLinux(t, "a thread that acts as another user")
	needRoot(t)
	if err := asUser(nobody, nobody, func() error { return nil }); errors.Is(err, unix.ENOSYS) {
		t.Skip("needs a kernel with setfsuid")
	}
	final := access{0o660, spareGroup()}
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		check(t, os.Chmod(dir, 0o755))
		a := impl.startIn(t, "A", setting{prelude: "umask 0000 &&"})
		for range 25 {
			// The stranger is in the daemon's own group, which the socket has at first.
			check(t, asUser(nobody, os.Getegid(), func() error {
				if err := a.Send(final.ask(peer.Open(path, "A"))); err != nil {
					return err
				}
				return a.throughout("open", func() error {
					if connect(path) == nil {
						return errors.New("a stranger connected")
					}
					return nil
				})
			}))
			a.succeeds("open")
			check(t, asUser(nobody, final.gid, func() error { return connect(path) }))
			a.must(peer.Close())
		}
	})
}

func testInvalidOptionTouchesNothing(t *testing.T) {
	const (
		beyond   = ": only the permission bits 0777 may be set"
		readOnly = ": the owner needs write permission (0200) to probe the socket"
		gidRange = ": a gid must be between 0 and 4294967294"
		unknown  = ": no such group; give an existing name or a numeric gid"
	)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.start(t, "A")
		refuseAll := func(r peer.Request) {
			for _, c := range []struct {
				r       peer.Request
				message string
			}{
				{r.WithMode(0o1777), "invalid mode 01777" + beyond},
				{r.WithMode(660), "invalid mode 01224" + beyond},
				{r.WithMode(0o4000), "invalid mode 04000" + beyond},
				{r.WithMode(0o400), "invalid mode 0400" + readOnly},
				{r.WithMode(0o066), "invalid mode 0066" + readOnly},
				{r.WithMode(0).WithGroup("no-such-group"), "invalid mode 0000" + readOnly},
				{r.WithGroup("4294967295"), `invalid group "4294967295"` + gidRange},
				{r.WithGroup("18446744073709551616"), `invalid group "18446744073709551616"` + gidRange},
				{r.WithGroup("no-such-group"), `invalid group "no-such-group"` + unknown},
				{r.WithGroup("-1"), `invalid group "-1"` + unknown},
				{r.WithGroup("+0"), `invalid group "+0"` + unknown},
				{r.WithGroup("daemon\r"), `invalid group "daemon\r"` + unknown},
				{r.WithGroup("daemon\x00x"), `invalid group "daemon\x00x"` + unknown},
			} {
				a.refuses(c.r, invalidOption(c.message))
			}
		}
		refuseAll(peer.Open(path, "A"))
		refuseAll(peer.Wait(path, "A"))
		holdsOnly(t, dir)

		check(t, makeStale(path))
		a.must(peer.Lock(path))
		refuseAll(peer.Listen("A"))
		holdsOnly(t, dir, "s", "s.lock")
		lockIsHeld(t, path)
	})
}

func testGroupOfWhichTheCallerIsNoMember(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.startIn(t, "A", unprivileged(t, dir))
		noneLeft := a.watchDescriptors(dir)
		a.refuses(peer.Open(path, "A").WithGroup("54321"),
			failed("setting group of", path, unix.EPERM).and(" (this process is not a member of group 54321)"))
		holdsOnly(t, dir, "s.lock")
		lockIsFree(t, path)
		noneLeft()
	})
}

func underEachUmask(t *testing.T, run func(t *testing.T, a *instance, umask string)) {
	each(t, func(t *testing.T, impl implementation) {
		for _, umask := range []string{"0000", "0077"} {
			t.Run(umask, func(t *testing.T) {
				run(t, impl.startIn(t, "A", setting{prelude: "umask " + umask + " &&"}), umask)
			})
		}
	})
}

// throughout repeats look without a pause until op is answered, and once more.
func (in *instance) throughout(op string, look func() error) error {
	for deadline := time.Now().Add(peer.Patience); time.Now().Before(deadline); runtime.Gosched() {
		over := in.answered(op)
		if err := look(); err != nil || over {
			return err
		}
	}
	return fmt.Errorf("%s gave no reply to %q", in.name, op)
}

func connect(path string) error {
	c, err := peer.Dial(path)
	if err != nil {
		return err
	}
	return c.Close()
}
