// Mutants removes the Go library's safeguards one at a time, and checks that the
// test written for each then fails. First it checks that those tests pass as the
// library is, since a broken test would kill any mutant. Run it from the module's
// root; it changes no file there.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

type mutant struct{ safeguard, test, file, old, replacement string }

var mutants = []mutant{
	{"the lock", "TestStarterBetweenProbeAndUnlinkIsLockedOut", "flock_unix.go", "f.Flock(unix.LOCK_EX | unix.LOCK_NB)", "nil"},
	{"checkLock", "TestLockFileReplacedBeforeFlock", "lockfile.go", "named.ID != f.info.ID", "false"},
	{"no symlink at the lock path", "TestLockPathThatIsNoRegularFile", "flock_unix.go", "|unix.O_NOFOLLOW", ""},
	{"a regular lock file", "TestLockPathThatIsNoRegularFile", "lockfile.go", "err == nil && info.Kind != sys.KindRegular", "false"},
	{"close-on-exec for the lock", "TestChildOfAKilledHolderKeepsNothing", "internal/sys/file_unix.go", "unix.O_CLOEXEC | ", ""},
	{"unlock before close", "TestCloseUnlocksForAChildBeforeExec", "lockfile.go", `"unlocking", f.file.Unlock()`, `"unlocking", nil`},
	{"foreign lock content", "TestForeignLockFileServesUnchanged", "owner.go", "info.Size > 0 {", "false {"},
	{"hard-linked lock files", "TestHardLinkedLockFileIsNotWritten", "owner.go", "info.Links != 1", "false"},
	{"no dead holder", "TestDeadOwnerIsNotNamedAsHolder", "errors.go", "asHolder(owner)", "owner"},
	{"the type check", "TestPlainFileIsNotTakenForAStaleSocket", "stale.go", "info.Kind != sys.KindSocket", "false"},
	{"the probe", "TestProbeRemovesOnlyAfterTwoRefusals", "stale.go", "range types", "range types[:0]"},
	{"the datagram probe", "TestSocketThatDoesNotListenYetIsLive", "stale.go", "{sys.Datagram, sys.Stream}", "{sys.Stream}"},
	{"refusal on a probe error", "TestProbeRemovesOnlyAfterTwoRefusals", "stale.go", "!errors.Is(err, sys.ErrRefused)", "false"},
	{"unlink, never rmdir", "TestStaleRemovalNeverRemovesADirectory", "internal/sys/file_unix.go", "return unix.Unlink(name)", "_ = unix.Rmdir(name); return unix.Unlink(name)"},
	{"private at birth", "TestNoAccessBeforeGroupAndModeAreFinal", "internal/sys/sys_linux.go", "unix.Fchmod(fd, 0o600)", "nil"},
	{"group before mode", "TestNoAccessBeforeGroupAndModeAreFinal", "bind.go", "err := calls.chown(", "_ = sys.Chmod(p.abs, acc.mode); err := calls.chown("},
	{"listen last", "TestNoAccessBeforeGroupAndModeAreFinal", "bind.go", "sock := &socket{", "_ = s.Listen(); sock := &socket{"},
	{"chmod follows no symlink", "TestChmodFollowsNoSymlink", "bind.go", "if !ours {\n\t\treturn errors", "if !ours && false {\n\t\treturn errors"},
	{"undo on failure", "TestFailedStepIsNamedAndUndone", "bind.go", "_ = unbind(calls, p, sock)", ""},
	{"ownership at close", "TestCloseSparesASuccessor", "bind.go", "if !ours {\n\t\treturn false", "if !ours && false {\n\t\treturn false"},
	{"unlink before unlock", "TestCloseUnlinksUnderTheLock", "lock.go", "l.closeListener(false), l.held.release()", "l.held.release(), l.closeListener(false)"},
	{"a fixed working directory", "TestPathThatFitsOnlyAsRelative", "path.go", "cwd != p.cwd", `cwd == ""`},
	{"the doorway", "TestDoorwayHoldsLaterWaitersBack", "internal/queue/ticket.go", "return e.doorway }", "return false }"},
	{"passing a hung waiter", "TestHungWaiterIsPassedAndNotices", "internal/queue/queue.go", "before.Sub(info.ModTime) <= HungAfter", "!before.IsZero()"},
	{"others' queue files", "TestQueueSparesOtherFiles", "internal/queue/queue.go", " && info.Size == 0", ""},
	{"a failed scan is no first place", "TestFailedScanCostsTheTicket", "waiter.go", "if err != nil {\n\t\tw.leaveQueue()", "if err != nil && false {\n\t\tw.leaveQueue()"},
	{"waiting out a full disk", "TestStandbysGiveBackTheLastInode", "waiter.go", "queued || w.queue.Exists()", "false"},
	{"a busy lock is no loss", "TestStarterHoldingTheLockIsNoLoss", "guard.go", "ErrInUse) && gone", "ErrInUse)"},
	{"serving a retired socket", "TestRepairServesQueuedConnections", "listener.go", "if l.hasRetired.Load() {", "if false {"},
	{"handover only to our user", "TestNoHandoverUnlessThePeerIsOurUser", "handover.go", "!isOurUser(calls, heir)", "false"},
	{"handover only from our user", "TestNoHandoverUnlessThePeerIsOurUser", "handover.go", "isOurUser(calls, holder)", "true"},
	{"an offer names its lock file", "TestOfferUnderAnotherLockFileIsRefused", "handover.go", ` + " " + l.held.info.ID.Decimal()`, ""},
	{"unlink after a failed offer", "TestFailedOfferIsAnOrdinaryClose", "handover.go", "l.offer(heir, s) == nil", "l.offer(heir, s) == nil || true"},
	{"closing a refused offer", "TestHandoversLeakNothing", "handover.go", "_ = s.Close()", ""},
	{"the spare's mode", "TestSpareWithAnotherModeIsReplaced", "handover.go", " || info.Perm != acc.mode", ""},
	{"the spare's group", "TestSpareWithAnotherGroupIsReplaced", "handover.go", "info.GID == acc.gid", "true"},
	{"no offer of another's socket", "TestSocketThatIsNotOursToRemoveIsNotOffered", "listener.go", "case sock.adopted || l.keepFile:", "case false:"},
	{"an offer outlasts its ticket", "TestOfferOutlastsARefusalAndTheTicket", "waiter.go", "w.inbox.hasOffer()", "false"},
	{"a failed heir passes the socket on", "TestHeirThatFailsPassesTheSocketOn", "waiter.go", "lock.spare != nil", "false"},
	{"no late client in a drain", "TestDrainRefusesALateClient", "listener.go", "sock.RefuseNew()", ""},
	{"a newcomer's address", "TestAddressOfANewcomerIsSpared", "internal/queue/address.go", "e.address() == name", "false"},
}

func main() {
	if err := baseline(mutants); err != nil {
		fmt.Println("FAIL with no mutation:", err)
		os.Exit(1)
	}
	fmt.Println("ok   with no mutation, every test passes")
	survivors := 0
	for _, m := range mutants {
		if err := m.kill(); err != nil {
			survivors++
			fmt.Printf("FAIL %s: %v\n", m.safeguard, err)
		} else {
			fmt.Printf("ok   %s: without it, %s fails\n", m.safeguard, m.test)
		}
	}
	fmt.Printf("mutants: %d passed, %d failed\n", len(mutants)-survivors, survivors)
	if survivors > 0 {
		os.Exit(1)
	}
}

// baseline returns nil if each mutant's test passes on the source as it is. One that
// is skipped, or does not exist, has not passed.
func baseline(mutants []mutant) error {
	tests := map[string][]string{}
	for _, m := range mutants {
		tests[m.pkg()] = append(tests[m.pkg()], m.test)
	}
	for pkg, names := range tests {
		out, err := exec.Command("go", "test", "-vet=off", "-count=1", "-v", "-run", "^("+strings.Join(names, "|")+")$", pkg).CombinedOutput()
		for _, name := range names {
			if !bytes.Contains(out, []byte("--- PASS: "+name+" ")) {
				return fmt.Errorf("%s did not pass:\n%s", name, out)
			}
		}
		if err != nil {
			return fmt.Errorf("testing %s: %w\n%s", pkg, err, out)
		}
	}
	return nil
}

// pkg is where m's test is. The queue has tests of its own; the root's cover the rest.
func (m mutant) pkg() string {
	if strings.HasPrefix(m.file, "internal/queue/") {
		return "./internal/queue"
	}
	return "."
}

// kill returns nil if m's test fails on the mutated source.
func (m mutant) kill() error {
	source, err := os.ReadFile(m.file)
	if err != nil {
		return err
	}
	if n := strings.Count(string(source), m.old); n != 1 {
		return fmt.Errorf("%s has %q %d times, not once", m.file, m.old, n)
	}
	dir, err := os.MkdirTemp("", "mutant")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	mutated, overlay := filepath.Join(dir, "mutated.go"), filepath.Join(dir, "overlay.json")
	mapping, _ := json.Marshal(map[string]any{"Replace": map[string]string{m.file: mutated}})
	if err := errors.Join(
		os.WriteFile(mutated, []byte(strings.Replace(string(source), m.old, m.replacement, 1)), 0o600),
		os.WriteFile(overlay, mapping, 0o600),
	); err != nil {
		return err
	}
	out, _ := exec.Command("go", "test", "-vet=off", "-overlay", overlay, "-run", "^"+m.test+"$", m.pkg()).CombinedOutput()
	if !bytes.Contains(out, []byte("--- FAIL: "+m.test)) {
		return fmt.Errorf("%s did not fail:\n%s", m.test, out)
	}
	return nil
}
