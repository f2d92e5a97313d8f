package conformance

import (
	"bufio"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases are about whom the kernel vouches for. S stops, and A holds.

func testStopIgnoresAForgedRecord(t *testing.T) {
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, bystander, s := impl.other().start(t, "A"), impl.start(t, "B"), impl.start(t, "S")
		a.opens(path)
		write(t, path+".lock", localRecord(bystander.PID)+fmt.Sprintf("since=%d\n", time.Now().Unix()))
		bystander.isSparedBy(func() { s.must(peer.Stop(path)) })
		a.exits()
	})
}

func testStopRefusesAnotherUsersHolder(t *testing.T) {
	needRoot(t)
	needStopping(t)
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		a := impl.other().start(t, "A")
		a.opens(path)
		s := impl.startIn(t, "S", unprivileged(t, dir, path, path+".lock"))
		want := cannotStop(path, fmt.Sprintf("pid %d cannot be examined: permission denied", a.PID))
		s.refuses(peer.Stop(path), want)
		s.refuses(peer.Wait(path, "S").WithReplace(), want)
		a.serves(path)
		holdsOnly(t, dir, "s", "s.lock")
	})
}

// A's number means another process to its sibling, and another again on the host.
func testStopAcrossContainers(t *testing.T) {
	needStopping(t)
	inside := container(t, "", "")
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		a, sibling := impl.other().startIn(t, "A", inside), impl.startIn(t, "S", inside)
		a.opens(path)
		a.isSparedBy(func() {
			sibling.refuses(peer.Stop(path), cannotStop(path, unseen))
			sibling.refuses(peer.Wait(path, "S").WithReplace(), cannotStop(path, unseen))
		})
		// The record must not say 1 here, or a wrong peer would signal the machine's init.
		host, bystander := impl.start(t, "host"), impl.start(t, "B")
		write(t, path+".lock", strings.Replace(read(t, path+".lock"), "\npid=1\n", fmt.Sprintf("\npid=%d\n", bystander.PID), 1))
		bystander.isSparedBy(func() { host.must(peer.Stop(path)) })
		lockIsFree(t, path)
		a.exits()
		sibling.must(peer.Stop(path))
	})
}

// /proc/locks names a live process that does not have the lock, as it does once the
// number of a holder that left a child behind is used again.
func testStopRefusesAProcessThatOnlyTookTheLock(t *testing.T) {
	needStopping(t)
	needProgram(t, "flock")
	_, path := scratch(t)
	taker := exec.Command("flock", "--no-fork", path+".lock", "sh", "-c", "sleep 600 & exec 3>&- 4>&-; echo; exec sleep 600")
	taker.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, err := taker.StdoutPipe()
	check(t, err)
	check(t, taker.Start())
	pid := taker.Process.Pid
	t.Cleanup(func() {
		_ = syscall.Kill(-pid, syscall.SIGKILL)
		_ = taker.Wait()
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	check(t, err)
	write(t, path+".lock", localRecord(pid))
	each(t, func(t *testing.T, impl implementation) {
		s, why := impl.start(t, "S"), onlyTookTheLock(pid)
		// On btrfs the table's line counts only if that process has the file open.
		if s.call(peer.Inspect(path)).Lock == "unknown" {
			why = unseen
		}
		s.refuses(peer.Stop(path).WithKillAfter(time.Millisecond), cannotStop(path, why))
		equal(t, "the process was signalled", askedToEnd(t, procOf(pid)), false)
	})
}

// In S's container, a process takes the lock and exits, and its child holds on. The next
// process there is given the same number, which the record names.
func testStopSparesAReusedPID(t *testing.T) {
	needClaims(t, peer.Record, peer.Codes)
	needStopping(t)
	needProgram(t, "flock")
	each(t, func(t *testing.T, impl implementation) {
		dir, path := scratch(t)
		inside := container(t, "", "")
		inside.fresh = true
		inside.prelude += fmt.Sprintf(` [ $$ = 1 ] &&
			pid=$(flock '%s.lock' sh -c 'sleep 600 >/dev/null 2>&1 & echo $PPID') &&
			echo $((pid - 1)) >/proc/sys/kernel/ns_last_pid &&
			{ sleep 600 >/dev/null 2>&1 & } && [ $! = $pid ] &&
			printf 'solosock 1\npid=%%s\nhost=%%s\npidns=%%s\n' $pid "$(uname -n)" $(stat -Lc %%i /proc/self/ns/pid) >'%[1]s.lock' &&
			echo $pid >'%s/pid' &&`, path, dir)
		if err := inside.try(); err != nil {
			t.Skipf("needs a kernel that lets a container choose its next pid: %v", err)
		}
		s := impl.startIn(t, "S", inside)
		pid, err := strconv.Atoi(strings.TrimSpace(read(t, dir+"/pid")))
		check(t, err)
		lockIsHeld(t, path)
		owner := ownerOf(s.call(peer.Lock(path)))
		equal(t, "the record's owner", owner, peer.Owner{PID: pid, Host: hostname, Liveness: "alive"})

		// Whether a container is shown a lock whose taker has died depends on the kernel.
		reply, want := s.call(peer.Stop(path).WithKillAfter(time.Millisecond)), cannotStop(path, unseen)
		if reply.Message != want.message {
			want = cannotStop(path, onlyTookTheLock(pid))
		}
		want.match(t, "S", reply)
		equal(t, "the number's new owner was signalled", askedToEnd(t, s.sees(procOf(pid))), false)
	})
}
