package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/solosock/solosock"
	"github.com/solosock/solosock/internal/terminal"
)

// A finding is one kind of thing that status can have to say about a start.
type finding int

const (
	// Somebody has the path.
	served finding = iota
	replaced
	heldByUnknown
	heldUnserved
	awaitingHeir
	boundUnlocked
	bound

	// A start would fail.
	tooLong
	badDirectory
	lockNotRegular
	lockOfAnother
	lockReadOnly
	cannotOpenLock
	cannotCreateLock
	notSocket
	cannotProbe
	cannotRemove
	cannotBind

	// Nothing is in the way.
	lockUnseen
	stale
	staleOfAnother
	free

	findings // how many there are
)

const (
	inUse     = "It is in use"
	wouldFail = "A start by this user would fail: "
)

// wording has the advice for each finding. A suggested command comes last.
var wording = [findings]string{
	served:        inUse + ". To stop the daemon, as its user or as root, run: solosock stop %s",
	replaced:      inUse + ", but another server has replaced the holder's socket and gets its clients. Stop that server, then restart the holder.",
	heldByUnknown: inUse + ": some process holds the lock, perhaps a child of a killed one. To find it, run: fuser %s",
	heldUnserved:  inUse + ", but not served: the holder is starting or stopping, or has lost its socket. If this lasts, restart it; do not delete the lock file.",
	awaitingHeir:  inUse + " without the lock, and may be on its way to the heir, pid %d. If this lasts, the heir is stopped, or is waiting for another process that has the socket.",
	boundUnlocked: inUse + " without the lock: by a service manager, another program, or a daemon whose lock file was deleted. Leave it, or stop that process. If nothing answers, it may be a stopped standby that was handed the socket: continue that, or kill it.",
	bound:         inUse + ". To replace the process that has it bound, stop that first.",

	tooLong:          wouldFail + "the path is too long for a socket. Use a shorter one.",
	badDirectory:     wouldFail + "its directory cannot be used: %v. Mend that, or correct the path.",
	lockNotRegular:   wouldFail + "the lock file is not a regular file. Move it yourself, or use another path.",
	lockOfAnother:    wouldFail + "the lock file belongs to uid %d. Start as that user or, if the daemon is yours, run: sudo chown -h %d %s",
	lockReadOnly:     wouldFail + "the lock file's mode keeps its owner out. To mend that, run: chmod u+rw %s",
	cannotOpenLock:   wouldFail + "the lock file cannot be opened: %v. Mend that, or use another path.",
	cannotCreateLock: wouldFail + "the lock file cannot be created: %v. Mend the directory, or use another path.",
	notSocket:        wouldFail + "another kind of file is in the way. Move it yourself, or use another path.",
	cannotProbe:      wouldFail + "the socket cannot be examined. Ask again as its owner, or as root.",
	cannotRemove:     wouldFail + "the stale socket cannot be removed: %v. Have its owner remove it, mend the directory, or use another path.",
	cannotBind:       wouldFail + "the socket cannot be created: %v. Mend the directory, or use another path.",

	lockUnseen:     "Nothing is served, and the lock cannot be seen from here. Starting the daemon is safe: it is refused if the lock is held.",
	stale:          "The last owner left its socket behind. Start the daemon, which clears it, or run: solosock clean %s",
	staleOfAnother: "Another user left a socket behind. Start the daemon, which clears it.",
	free:           "The path is free. Start the daemon.",
}

func (f finding) say(args ...any) string { return fmt.Sprintf(wording[f], args...) }

// advise says what a start by this user would meet, and what to do about it. It follows
// the steps of a start (validate, lock, probe, bind), asking where a start would act.
func advise(path string, st solosock.Status, isDisplaced bool) string {
	beforeLock := lockObstacle(path)
	if who := occupant(path, st, isDisplaced); who != "" {
		if beforeLock != "" {
			// Its cure is left out, since that could take the lock file from a running daemon.
			return wouldFail + "it could not even try for the lock. " + who
		}
		return who
	}
	if beforeLock != "" {
		return beforeLock
	}
	if obstacle := socketObstacle(path, st.Socket); obstacle != "" {
		return obstacle
	}
	switch {
	case st.Lock == solosock.LockUnknown:
		return lockUnseen.say()
	case st.Socket == solosock.SocketAbsent:
		return free.say()
	case mayLockForOwner(path) != nil:
		return staleOfAnother.say()
	}
	return stale.say(terminal.QuotePath(path))
}

// occupant says who has the path, or returns "".
func occupant(path string, st solosock.Status, isDisplaced bool) string {
	held, live := st.Lock == solosock.LockHeld, st.Socket == solosock.SocketLive
	switch {
	case isDisplaced:
		return replaced.say()
	case held && st.Owner == nil:
		return heldByUnknown.say(terminal.QuotePath(path + ".lock"))
	case held && (live || st.Socket == solosock.SocketUnknown):
		return served.say(terminal.QuotePath(path))
	case held:
		return heldUnserved.say()
	case live && st.Lock == solosock.LockFree && st.Heir != 0:
		return awaitingHeir.say(st.Heir)
	case live && st.Lock == solosock.LockFree:
		return boundUnlocked.say()
	case live:
		return bound.say()
	}
	return ""
}

// lockObstacle says what would stop a start before it tries for the lock, or returns "".
func lockObstacle(path string) string {
	if solosock.Validate(path) != nil {
		return tooLong.say()
	}
	if _, err := os.Stat(dirOf(path)); err != nil {
		return badDirectory.say(errors.Unwrap(err))
	}
	name := path + ".lock"
	switch info, err := os.Lstat(name); {
	case errors.Is(err, fs.ErrNotExist):
		if err := mayCreate(dirOf(path), 1); err != nil {
			return cannotCreateLock.say(err)
		}
		return ""
	case err != nil:
		return cannotOpenLock.say(errors.Unwrap(err))
	case !info.Mode().IsRegular():
		return lockNotRegular.say()
	}
	switch uid, err := mayOpen(name); {
	case err == nil:
		return ""
	case !errors.Is(err, errDenied):
		return cannotOpenLock.say(err)
	case uid != os.Geteuid():
		return lockOfAnother.say(uid, os.Geteuid(), terminal.QuotePath(name))
	}
	return lockReadOnly.say(terminal.QuotePath(name))
}

// socketObstacle says what would stop a start that has the lock, or returns "".
func socketObstacle(path string, state solosock.SocketState) string {
	switch state {
	case solosock.SocketNotSocket:
		return notSocket.say()
	case solosock.SocketUnknown:
		return cannotProbe.say()
	case solosock.SocketStale:
		if err := mayRemove(path); err != nil {
			return cannotRemove.say(err)
		}
		return ""
	}
	files := 1
	if !hasLockFile(path) {
		files++
	}
	if err := mayCreate(dirOf(path), files); err != nil {
		return cannotBind.say(err)
	}
	return ""
}

func hasLockFile(path string) bool {
	_, err := os.Lstat(path + ".lock")
	return !errors.Is(err, fs.ErrNotExist)
}

// dirOf is not filepath.Dir, which collapses "..": that is wrong after a symlink.
func dirOf(path string) string {
	dir, _ := filepath.Split(path)
	return dir + "."
}
