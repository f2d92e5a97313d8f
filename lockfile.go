package solosock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"

	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
)

// A lockFile is an open PATH.lock.
type lockFile struct {
	calls *seam
	path  path
	file  sys.File
	info  sys.FileInfo  // as of the open, and then of checkLock
	owner record.Record // what the record step wrote
}

// lockRounds bounds how often one try starts over on a file that was replaced.
const lockRounds = 8

var errReplaced = errors.New("it keeps being replaced")

// lock runs the lock step, once and without waiting.
func lock(calls *seam, p path) (*lockFile, error) {
	l := locker{calls: calls, path: p}
	defer l.close()
	held, err := l.try()
	return held, l.explain(err)
}

func lockAndRecord(calls *seam, p path, version string) (*lockFile, error) {
	held, err := lock(calls, p)
	if err == nil {
		held.record(version)
	}
	return held, err
}

// A locker tries for a lock, perhaps many times. A file that another holds stays
// open for the next try, so a standby waits for that holder even if the file is
// deleted meanwhile.
type locker struct {
	calls *seam
	path  path
	open  *lockFile
}

// try returns a bare sys.ErrBusy if another holds the lock: see explain.
func (l *locker) try() (held *lockFile, err error) {
	for range lockRounds {
		if l.open == nil {
			if l.open, err = openLockFile(l.calls, l.path); err != nil {
				return nil, err
			}
		}
		if err = l.open.take(); !errors.Is(err, errReplaced) {
			break
		}
		l.close()
	}
	if err == nil {
		held, l.open = l.open, nil
	}
	return held, err
}

// explain turns sys.ErrBusy into a refusal that names the holder. It is apart from try
// because it reads the record, which a standby needs only when it gives up.
func (l *locker) explain(err error) error {
	if errors.Is(err, sys.ErrBusy) {
		return locked(l.path, readOwner(l.open.file))
	}
	return err
}

// holder returns whom the record names. It reads the file that l has open, if any,
// because closing another descriptor for it would wake a watcher.
func (l *locker) holder() *Owner {
	if l.open == nil {
		return recordedHolder(l.path)
	}
	return asHolder(readOwner(l.open.file))
}

func (l *locker) close() {
	if l.open != nil {
		_ = l.open.file.Close()
		l.open = nil
	}
}

func openLockFile(calls *seam, p path) (*lockFile, error) {
	f, err := calls.openLock(p.lockName)
	if err != nil {
		return nil, explainOpenLock(calls, p, err)
	}
	info, err := f.Stat()
	if err == nil && info.Kind != sys.KindRegular {
		err = notRegular(info.Kind, nil)
	}
	if err != nil {
		_ = f.Close()
		return nil, lockFailed(p, "opening lock", err)
	}
	return &lockFile{calls: calls, path: p, file: f, info: info}, nil
}

// take locks f. On failure f is open and not locked.
func (f *lockFile) take() error {
	if err := f.calls.flock(f.file); errors.Is(err, sys.ErrBusy) {
		return err
	} else if err != nil {
		return lockFailed(f.path, "locking", err)
	}
	err := f.checkLock()
	if err != nil {
		_ = f.file.Unlock()
	}
	return lockFailed(f.path, "checking lock", err)
}

// checkLock makes sure that the lock path still leads to f. A lock on a file that was
// deleted since we opened it excludes nobody.
func (f *lockFile) checkLock() error {
	named, err := f.calls.lstat(f.path.lockName)
	if errors.Is(err, fs.ErrNotExist) || err == nil && named.ID != f.info.ID {
		return errReplaced
	}
	if err == nil {
		f.info = named
	}
	return err
}

// record runs the record step: it names this process in the file that it has just locked.
func (f *lockFile) record(version string) {
	f.owner = ownRecord(version)
	writeRecord(f.file, f.info, f.owner.String())
}

// recordVersion adds a version that was given after the lock was taken.
func (f *lockFile) recordVersion(version string) {
	if version != "" && version != f.owner.Version {
		f.owner.Version = version
		f.rewrite(f.owner.String())
	}
}

// rewrite looks at the file afresh, since anybody may have written to it or linked it.
func (f *lockFile) rewrite(text string) {
	if info, err := f.file.Stat(); err == nil {
		writeRecord(f.file, info, text)
	}
}

// release marks the record released, unlocks and closes. It leaves the file in place:
// unlinking it would let one starter lock the old inode and another a new one.
func (f *lockFile) release() error {
	f.rewrite(record.Released)
	// After a bare close, a child between fork and exec would keep the lock held.
	unlockErr := lockFailed(f.path, "unlocking", f.file.Unlock())
	return join(unlockErr, lockFailed(f.path, "closing lock", f.file.Close()))
}

// explainOpenLock adds to err what a person needs in order to act on it.
func explainOpenLock(calls *seam, p path, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return invalidPath(p, reworded{`directory "` + p.dir() + `" does not exist; create it first`, err})
	}
	switch info, statErr := calls.lstat(p.lockName); {
	case statErr != nil:
		if activated(calls, p) {
			err = fmt.Errorf("%w; give the service a directory that it can write, and put its socket there", err)
		}
	case info.Kind != sys.KindRegular:
		err = notRegular(info.Kind, err)
	case errors.Is(err, fs.ErrPermission) && info.UID != os.Geteuid():
		err = fmt.Errorf("%w (owned by %s)", err, describeUser(info.UID))
	}
	return lockFailed(p, "opening lock", err)
}

func notRegular(k sys.Kind, cause error) error {
	return reworded{fmt.Sprintf("not a regular file (%s)", k), cause}
}

func describeUser(uid int) string {
	id := strconv.Itoa(uid)
	if u, err := user.LookupId(id); err == nil {
		return u.Username + ", uid " + id
	}
	return "uid " + id
}
