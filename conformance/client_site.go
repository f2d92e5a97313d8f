package conformance

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// A site is a path at which clients start daemons. Each daemon is a shell script, so that the
// suite can count it, hold it back and end it without any help from the client.
type site struct {
	t         *testing.T
	dir, path string
}

// preamble starts every daemon. It leaves a watcher that kills the daemon's process group once
// the test has closed a FIFO, which happens even if the suite itself is killed. The watcher opens
// the FIFO for writing too at first, so as not to block if the test is over already.
const preamble = `site=%s
(trap 'kill -9 0' EXIT; exec 8<>"$site/lifeline" <"$site/lifeline" 8>&-; read -r _) >/dev/null 2>&1 &
pwd -P >"$site/cwd"
echo $$ >>"$site/starts"
`

// atGate is a step of a daemon that waits for openGate.
const atGate = `until [ -e "$site/gate" ]; do sleep 0.05; done`

func newSite(t *testing.T) *site {
	dir, path := scratch(t)
	s := &site{t, dir, path}
	write(t, dir+"/starts", "")
	check(t, unix.Mkfifo(dir+"/lifeline", 0o600))
	lifeline, err := os.OpenFile(dir+"/lifeline", os.O_RDWR, 0)
	check(t, err)
	t.Cleanup(func() {
		check(t, lifeline.Close())
		for _, pid := range s.starts() {
			hasEnded(t, pid)
		}
	})
	return s
}

func quoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// serving is the step of a daemon that becomes a peer, and makes the request.
func (impl implementation) serving(r peer.Request) string {
	return fmt.Sprintf("cd %s && exec %s %s", quoted(home), impl.command, quoted(r.String()))
}

// dialling is a request whose budget is not meant to run out.
func dialling(path string) peer.Request {
	return peer.Request{Op: "dial", Path: &path}.WithTimeout(peer.Patience / 2)
}

// starting is a request to dial, or start a daemon that takes these steps.
func (s *site) starting(steps ...string) peer.Request {
	r := dialling(s.path)
	r.Daemon = []string{"/bin/sh", "-c", fmt.Sprintf(preamble, quoted(s.dir)) + strings.Join(steps, "\n"), "daemon"}
	return r
}

// startingPeer is starting, for a daemon that serves as D after its steps.
func (s *site) startingPeer(impl implementation, steps ...string) peer.Request {
	return s.starting(append(steps, impl.serving(peer.Open(s.path, "D")))...)
}

func (s *site) openGate() { write(s.t, s.dir+"/gate", "") }

// starts returns the pid of each daemon so far.
func (s *site) starts() (pids []int) {
	for _, field := range strings.Fields(read(s.t, s.dir+"/starts")) {
		pid, err := strconv.Atoi(field)
		check(s.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func (s *site) hasStarted(want int) {
	s.t.Helper()
	equal(s.t, "daemons started", len(s.starts()), want)
}

// awaitStart returns the pid of the nth daemon, once there is one.
func (s *site) awaitStart(n int) int {
	s.t.Helper()
	eventually(s.t, func() error {
		if got := len(s.starts()); got < n {
			return fmt.Errorf("%d daemons were started, want %d", got, n)
		}
		return nil
	})
	return s.starts()[n-1]
}

// running is false for a zombie, since an orphan may never be reaped.
func running(pid int) bool {
	if runtime.GOOS != "linux" {
		state, err := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
		return err == nil && !bytes.HasPrefix(bytes.TrimSpace(state), []byte("Z"))
	}
	stat, err := os.ReadFile(procOf(pid) + "/stat")
	return err == nil && !bytes.Contains(stat, []byte(") Z "))
}

func hasEnded(t *testing.T, pid int) {
	t.Helper()
	eventually(t, func() error {
		if running(pid) {
			return fmt.Errorf("daemon %d is still running", pid)
		}
		return nil
	})
}

func (in *instance) isGreeted(r peer.Request, name string) peer.Reply {
	in.t.Helper()
	in.send(r)
	return in.getsGreeting(name)
}

func (in *instance) getsGreeting(name string) peer.Reply {
	in.t.Helper()
	reply := in.succeeds("dial")
	equal(in.t, in.name+"'s greeting", reply.Greeting, name)
	return reply
}

// failsWith compares the message alone, since the protocol gives a client's failures no code.
func (in *instance) failsWith(r peer.Request, message string) {
	in.t.Helper()
	reply := in.call(r)
	refusal{reply.Code, message}.match(in.t, in.name, reply)
}

var notServed = regexp.MustCompile(`^(.*) was not served within \d+\.\ds: (.*)$`)

// runsOut requires that a request with this budget ends for want of time, and returns why.
func (in *instance) runsOut(r peer.Request, budget time.Duration) string {
	in.t.Helper()
	start := time.Now()
	reply := in.call(r.WithTimeout(budget))
	path, why := "", ""
	if m := notServed.FindStringSubmatch(reply.Message); m != nil {
		path, why = m[1], m[2]
	}
	if reply.OK || claimed(peer.Codes) && path != *r.Path {
		in.t.Fatalf("%s got %v, want its time to run out", in.name, reply)
	}
	if took := time.Since(start); took < budget-5*time.Millisecond { // a runtime's timers may be coarse
		in.t.Fatalf("%s gave up after %v of %v", in.name, took, budget)
	}
	return why
}

// waitsInVain requires that a brief request runs out, and says what it was waiting for.
func (in *instance) waitsInVain(r peer.Request, what string) {
	in.t.Helper()
	isReason(in.t, in.runsOut(r, brief), what)
}

func isReason(t *testing.T, got, want string) {
	t.Helper()
	if claimed(peer.Codes) && !strings.HasPrefix(got, want) { // a language may add its own
		t.Fatalf("the time ran out:\n got %s\nwant %s", got, want)
	}
}

func (in *instance) asHolder() string { return fmt.Sprintf("pid %d on %s", in.PID, hostname) }
