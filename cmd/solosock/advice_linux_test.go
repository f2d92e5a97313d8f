package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/testenv"
)

// A scene is a path that is being brought into some state, and the user who meets it.
type scene struct {
	*testing.T
	dir, sock string
	uid       int
	contained bool // the user is in a PID namespace of their own
}

type step func(*scene)

// awkward needs every kind of quoting.
const awkward = "-it's a \"$x\" \x9b"

func newScene(t *testing.T, steps ...step) *scene {
	t.Parallel()
	s := &scene{T: t, dir: testenv.Dir(t), uid: os.Geteuid()}
	if s.uid == 0 {
		s.uid = 65534
	}
	s.sock = s.dir + "/" + awkward
	s.give(s.dir)
	for _, step := range steps {
		step(s)
	}
	return s
}

func (s *scene) give(name string) { must(s, os.Lchown(name, s.uid, -1)) }

// asUser has cmd run as the scene's user, in its directory.
func (s *scene) asUser(cmd *exec.Cmd) *exec.Cmd {
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{}
	if s.uid != os.Geteuid() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(s.uid), Gid: uint32(s.uid)}
	}
	if s.contained {
		cmd.SysProcAttr.Cloneflags = unix.CLONE_NEWPID
	}
	return cmd
}

// self runs the test binary by a name that needs no right to its directory.
func (s *scene) self(role string, args ...string) *exec.Cmd {
	cmd := testenv.Self(role, args...)
	cmd.Path = "/proc/self/exe"
	return s.asUser(cmd)
}

func (s *scene) status() (r report) {
	out, err := s.self("solosock", "status", "--json", "--", strings.TrimPrefix(s.sock, s.dir+"/")).Output()
	must(s, errors.Join(err, json.Unmarshal(out, &r)))
	return r
}

func (s *scene) start() (code int, said []byte) {
	cmd := s.self("daemon", s.sock)
	said, _ = cmd.CombinedOutput()
	return cmd.ProcessState.ExitCode(), said
}

// serve starts cmd, and returns once it has printed a line.
func (s *scene) serve(cmd *exec.Cmd) {
	in, err := cmd.StdinPipe()
	must(s, err)
	out, err := cmd.StdoutPipe()
	must(s, err)
	testenv.Start(s, cmd)
	s.Cleanup(func() { _ = in.Close() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must(s, err)
}

func (s *scene) files() (list []string) {
	_ = filepath.WalkDir(s.dir, func(name string, _ fs.DirEntry, _ error) error {
		var st unix.Stat_t
		if unix.Lstat(name, &st) == nil && !strings.Contains(name, ".queue") { // a standby touches its ticket
			list = append(list, fmt.Sprint(name, st.Ino, st.Ctim))
		}
		return nil
	})
	return list
}

func (s *scene) need(what string, err error) {
	if err != nil {
		testenv.Skip(s, fmt.Sprintf("needs %s: %v", what, err))
	}
}

// mount mounts for this test's thread and its children alone. The thread ends with the test.
func (s *scene) mount(source, target, kind string, flags uintptr, data string) {
	runtime.LockOSThread()
	s.need("a mount namespace", unix.Unshare(unix.CLONE_NEWNS))
	s.need("a mount namespace", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	s.need("to mount", unix.Mount(source, target, kind, flags, data))
	s.Cleanup(func() { _ = unix.Unmount(target, unix.MNT_DETACH) })
}

// The files that a step can be about.
func theDir(s *scene) string    { return s.dir }
func theSocket(s *scene) string { return s.sock }
func theLock(s *scene) string   { return s.sock + ".lock" }

func chmod(file func(*scene) string, mode uint32) step {
	return func(s *scene) {
		must(s, unix.Chmod(file(s), mode))
		s.Cleanup(func() { _ = unix.Chmod(file(s), 0o700) })
	}
}

func roots(file func(*scene) string) step {
	return func(s *scene) { s.need("root", os.Lchown(file(s), 0, 0)) }
}

func plainFile(file func(*scene) string) step {
	return func(s *scene) {
		must(s, os.WriteFile(file(s), nil, 0o600))
		s.give(file(s))
	}
}

func chattr(file func(*scene) string, attribute string) step {
	return func(s *scene) {
		s.need("chattr", exec.Command("chattr", "+"+attribute, file(s)).Run())
		s.Cleanup(func() { _ = exec.Command("chattr", "-"+attribute, file(s)).Run() })
	}
}

func freeInodes(n int) step {
	return func(s *scene) { s.mount("tmpfs", s.dir, "tmpfs", 0, fmt.Sprint("mode=777,nr_inodes=", n+1)) }
}

func named(name string) step { return func(s *scene) { s.sock = s.dir + "/" + name } }

func staleSocket(s *scene)   { testenv.LeaveStale(s, s.sock); s.give(s.sock) }
func liveSocket(s *scene)    { testenv.Foreign(s, s.sock); s.give(s.sock) }
func noSocket(s *scene)      { must(s, os.Remove(s.sock)) }
func running(s *scene)       { s.serve(s.self("daemon", s.sock)) }
func mountedSocket(s *scene) { s.mount(s.sock, s.sock, "", unix.MS_BIND, "") }

func readOnly(s *scene) {
	s.mount(s.dir, s.dir, "", unix.MS_BIND, "")
	s.need("a read-only mount", unix.Mount("", s.dir, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY, ""))
}

func heldLock(s *scene) {
	lock, err := solosock.TryLock(s.sock)
	must(s, err)
	s.Cleanup(func() { _ = lock.Close() })
	s.give(theLock(s))
}

// orphanedLock is held through the descriptor of a process that has ended.
func orphanedLock(s *scene) {
	plainFile(theLock)(s)
	f, err := os.OpenFile(theLock(s), os.O_RDWR, 0) // NFS locks only what is open for writing
	must(s, err)
	s.Cleanup(func() { _ = f.Close() })
	cmd := exec.Command(testenv.Program(s, "flock"), "0")
	cmd.Stdin = f
	must(s, cmd.Run())
	if st, _ := solosock.Inspect(s.sock); st.Lock != solosock.LockHeld {
		s.Skip("the kernel hides a dead process's lock here")
	}
}

func unseenLock(s *scene) {
	plainFile(theLock)(s)
	s.contained = true
	s.need("a PID namespace", s.asUser(exec.Command("true")).Run())
}

func queued(s *scene) {
	testenv.Start(s, command("run", "--wait", "10m", s.sock, "--", "true"))
	testenv.Until(s, "it queues", func() bool { pids, _ := solosock.WaiterPIDs(s.sock); return len(pids) > 0 })
}

type row struct {
	want  finding
	steps []step
}

func is(want finding, steps ...step) row { return row{want, steps} }

// grid has a row for each socket state beside each lock state.
func grid(t *testing.T) map[string]row {
	locks := map[string][]step{"free": nil, "held": {heldLock}, "unknown": {unseenLock}}
	sockets := map[string]struct {
		steps []step
		want  map[string]finding
	}{
		"absent":     {nil, map[string]finding{"free": free, "held": heldUnserved, "unknown": lockUnseen}},
		"stale":      {[]step{staleSocket}, map[string]finding{"free": stale, "held": heldUnserved, "unknown": lockUnseen}},
		"live":       {[]step{liveSocket}, map[string]finding{"free": boundUnlocked, "held": served, "unknown": bound}},
		"not-socket": {[]step{plainFile(theSocket)}, map[string]finding{"free": notSocket, "held": heldUnserved, "unknown": notSocket}},
		"unknown":    {[]step{staleSocket, chmod(theSocket, 0)}, map[string]finding{"free": cannotProbe, "held": served, "unknown": cannotProbe}},
	}
	rows := map[string]row{}
	for socket := solosock.SocketUnknown; socket == 0 || socket.String() != "unknown"; socket++ {
		for lock := solosock.LockUnknown; lock == 0 || lock.String() != "unknown"; lock++ {
			name := fmt.Sprintf("socket %s, lock %s", socket, lock)
			want, ok := sockets[socket.String()].want[lock.String()]
			if !ok {
				t.Fatalf("no row for %s", name)
			}
			rows[name] = row{want, slices.Concat(sockets[socket.String()].steps, locks[lock.String()], []step{func(s *scene) {
				if r := s.status(); r.Socket != socket.String() || r.Lock != lock.String() {
					s.Fatalf("the state is %+v", r)
				}
			}})}
		}
	}
	return rows
}

func TestAdviceAgreesWithAStart(t *testing.T) {
	t.Parallel()
	lockFile, sticky := plainFile(theLock), chmod(theDir, 0o1777)
	long := named(strings.Repeat("x", 120))
	sharedLock := free
	if level, _ := os.ReadFile("/proc/sys/fs/protected_regular"); len(level) > 0 && level[0] != '0' {
		sharedLock = lockOfAnother
	}
	rows := map[string]row{
		"a daemon":               is(served, running),
		"a daemon and a standby": is(served, running, queued),
		"root's daemon":          is(served, running, roots(theLock), roots(theSocket)),
		"a foreign server":       is(replaced, running, noSocket, liveSocket),
		"an orphaned lock":       is(heldByUnknown, orphanedLock),

		"on its way to the heir": is(awaitingHeir, handedToStoppedHeir(0)),
		"stuck with a hung heir": is(boundUnlocked, handedToStoppedHeir(time.Hour)),

		"too long":          is(tooLong, long),
		"too long and held": is(heldUnserved, long, heldLock),

		"no directory":               is(badDirectory, named("missing/s")),
		"a file for a directory":     is(badDirectory, named("f"), plainFile(theSocket), named("f/s")),
		"an unsearchable directory":  is(badDirectory, named("d"), func(s *scene) { must(s, os.Mkdir(s.sock, 0o600)) }, named("d/s")),
		"unwritable":                 is(cannotCreateLock, chmod(theDir, 0o500)),
		"unwritable, with lock file": is(cannotBind, lockFile, chmod(theDir, 0o500)),
		"unwritable, with stale":     is(cannotRemove, lockFile, staleSocket, chmod(theDir, 0o500)),
		"unwritable, with live":      is(boundUnlocked, liveSocket, chmod(theDir, 0o500)),
		"unreadable directory":       is(free, chmod(theDir, 0o300)),
		"append-only directory":      is(cannotRemove, staleSocket, chattr(theDir, "a")),
		"sticky":                     is(free, sticky, roots(theDir)),
		"sticky, own stale":          is(stale, sticky, roots(theDir), staleSocket),
		"sticky, root's stale":       is(cannotRemove, sticky, roots(theDir), staleSocket, chmod(theSocket, 0o666), roots(theSocket)),
		"own sticky, root's stale":   is(stale, sticky, staleSocket, chmod(theSocket, 0o666), roots(theSocket)),
		"sticky, root's shared lock": is(sharedLock, sticky, lockFile, chmod(theLock, 0o666), roots(theLock)),
		"read-only filesystem":       is(cannotCreateLock, readOnly),
		"read-only, with lock file":  is(cannotOpenLock, lockFile, readOnly),
		"no inode":                   is(cannotCreateLock, freeInodes(0)),
		"one inode":                  is(cannotBind, freeInodes(1)),
		"two inodes":                 is(free, freeInodes(2)),

		"a released lock":     is(free, lockFile),
		"root's lock file":    is(lockOfAnother, lockFile, roots(theLock)),
		"read-only lock file": is(lockReadOnly, lockFile, chmod(theLock, 0o400)),
		"immutable lock file": is(cannotOpenLock, lockFile, chattr(theLock, "i")),
		"append-only lock":    is(cannotOpenLock, lockFile, chattr(theLock, "a")),
		"symlinked lock file": is(lockNotRegular, func(s *scene) { must(s, os.Symlink("elsewhere", theLock(s))) }),
		"a directory as lock": is(lockNotRegular, func(s *scene) { must(s, os.Mkdir(theLock(s), 0o777)) }),
		"a FIFO as lock":      is(lockNotRegular, func(s *scene) { must(s, unix.Mkfifo(theLock(s), 0o666)) }),

		"root's private stale": is(cannotProbe, staleSocket, chmod(theSocket, 0o600), roots(theSocket)),
		"another's open stale": is(staleOfAnother, staleSocket, chmod(theSocket, 0o666), func(s *scene) { s.need("root", os.Lchown(s.sock, 1, 1)) }),
		"a mounted stale":      is(cannotRemove, staleSocket, mountedSocket),
	}
	for name, row := range grid(t) {
		rows[name] = row
	}
	var covered [findings]bool
	for name, row := range rows {
		covered[row.want] = true
		t.Run(name, func(t *testing.T) { newScene(t, row.steps...).checkAdvice(row.want) })
	}
	if i := slices.Index(covered[:], false); i >= 0 {
		t.Errorf("no row for %q", wording[i])
	}
}

func (s *scene) checkAdvice(want finding) {
	before := s.files()
	r := s.status()
	if after := s.files(); !slices.Equal(before, after) {
		s.Errorf("status changed %q to %q", before, after)
	}
	if want == free && r.Lock == "unknown" { // as when the tests run in a container
		want = lockUnseen
	}
	if want == awaitingHeir && r.Lock == "unknown" {
		want = bound
	}
	if !regexp.MustCompile(regexp.MustCompile("%.").ReplaceAllString(regexp.QuoteMeta(wording[want]), ".+") + "$").MatchString(r.Next) {
		s.Errorf("the advice is %q, want %q", r.Next, wording[want])
	}

	_, suggested, _ := strings.Cut(r.Next, "run: ")
	if want == stale { // first, since a start would leave it nothing to do
		s.follow(suggested)
		if _, err := os.Lstat(s.sock); err == nil {
			s.Errorf("%s left the socket", suggested)
		}
		staleSocket(s)
	}
	code, said := s.start()
	agrees := code == 0 && strings.Contains(r.Next, "Start") ||
		code == exitInUse && strings.HasPrefix(r.Next, inUse) ||
		code != 0 && code != exitInUse && strings.HasPrefix(r.Next, wouldFail)
	if !agrees || code != 0 && strings.Contains(r.Next, "Start the daemon") {
		s.Fatalf("the advice is %q, but a start exits with %d: %q", r.Next, code, said)
	}
	if want == lockOfAnother || want == lockReadOnly {
		s.follow(suggested)
		if code, said := s.start(); code != 0 {
			s.Errorf("after %s, a start says %q", suggested, said)
		}
	}
}

// follow runs a suggested command in a shell: as the user, or for sudo as the test.
func (s *scene) follow(suggested string) {
	line, sudo := strings.CutPrefix(suggested, "sudo ")
	self, err := os.Open("/proc/self/exe")
	must(s, err)
	defer self.Close()
	sh := s.asUser(exec.Command("sh", "-c", `solosock() { /proc/self/fd/3 "$@"; }; `+line))
	sh.Env, sh.ExtraFiles = command().Env, []*os.File{self}
	if sudo {
		sh.SysProcAttr = nil
	}
	if out, err := sh.CombinedOutput(); err != nil {
		s.Fatalf("%s: %q (%v)", suggested, out, err)
	}
}

func TestCleanThatCannotSucceedLeavesNoLockFile(t *testing.T) {
	t.Parallel()
	for name, steps := range map[string][]step{
		"cannot probe":  {staleSocket, chmod(theSocket, 0)},
		"cannot remove": {chmod(theDir, 0o1777), roots(theDir), staleSocket, chmod(theSocket, 0o666), roots(theSocket)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, steps...)
			cmd := s.self("solosock", "clean", s.sock)
			if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != exitFailure {
				t.Errorf("it said %q (%v)", out, cmd.ProcessState)
			}
			testenv.WantFiles(t, s.dir, awkward)
		})
	}
}
