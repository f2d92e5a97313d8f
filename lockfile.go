package solosock

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"strconv"
)

// A lockFile is an open PATH.lock.
type lockFile struct {
	path *path
	file file
	id   fileID
}

// lockRounds bounds how often one try starts over on a file that was replaced.
const lockRounds = 8

var errReplaced = errors.New("it keeps being replaced")

// acquire runs the lock and record steps.
func (p *path) acquire() (*lockFile, error) {
	l := locker{path: p}
	defer l.close()
	held, err := l.try()
	return held, l.explain(err)
}

// A locker tries for a lock, perhaps many times. A file that another holds stays
// open for the next try, so a standby waits for that holder even if the file is
// deleted meanwhile.
type locker struct {
	path *path
	open *lockFile
}

// try returns a bare errBusy if another holds the lock: see explain.
func (l *locker) try() (held *lockFile, err error) {
	for range lockRounds {
		if l.open == nil {
			if l.open, err = l.path.openLockFile(); err != nil {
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

// explain turns errBusy into the refusal. That reads the record, which an idle
// standby has no use for until it gives up.
func (l *locker) explain(err error) error {
	if errors.Is(err, errBusy) {
		return l.path.locked(readOwner(l.open.file))
	}
	return err
}

func (l *locker) close() {
	if l.open != nil {
		_ = l.open.file.close()
		l.open = nil
	}
}

func (p *path) openLockFile() (*lockFile, error) {
	f, err := p.sys.openLock(p.lockName)
	if err != nil {
		return nil, p.explainOpenLock(err)
	}
	info, err := f.stat()
	if err == nil && info.kind != kindRegular {
		err = notRegular(info.kind, nil)
	}
	if err != nil {
		_ = f.close()
		return nil, p.lockFailed("opening lock", err)
	}
	return &lockFile{path: p, file: f, id: info.id}, nil
}

// take locks f and records the owner. On failure f is open and not locked.
func (f *lockFile) take() error {
	p := f.path
	if err := p.sys.flock(f.file); errors.Is(err, errBusy) {
		return err
	} else if err != nil {
		return p.lockFailed("locking", err)
	}
	// A lock on a file that was deleted since we opened it excludes nobody.
	named, err := p.sys.lstat(p.lockName)
	if errors.Is(err, fs.ErrNotExist) || err == nil && named.id != f.id {
		err = errReplaced
	}
	if err != nil {
		_ = f.file.unlock()
		return p.lockFailed("checking lock", err)
	}
	writeRecord(f.file, named, ownRecord())
	return nil
}

// release leaves the file in place: unlinking it would let one starter lock the old
// inode and another a new one.
func (f *lockFile) release() error {
	if info, err := f.file.stat(); err == nil {
		writeRecord(f.file, info, releasedRecord)
	}
	// After a bare close, a child between fork and exec would keep the lock held.
	unlockErr := f.path.lockFailed("unlocking", f.file.unlock())
	return join(unlockErr, f.path.lockFailed("closing lock", f.file.close()))
}

// locked is the refusal for a held lock whose record names owner.
func (p *path) locked(owner *Owner) error {
	return &Error{Code: CodeLocked, Path: p.given, Owner: asHolder(owner)}
}

// explainOpenLock adds to err what a person needs in order to act on it.
func (p *path) explainOpenLock(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return p.invalid(reworded{`directory "` + p.dir() + `" does not exist; create it first`, err})
	}
	switch info, statErr := p.sys.lstat(p.lockName); {
	case statErr != nil:
		if p.activated() {
			err = fmt.Errorf("%w; give the service a directory that it can write, and put its socket there", err)
		}
	case info.kind != kindRegular:
		err = notRegular(info.kind, err)
	case errors.Is(err, fs.ErrPermission) && info.uid != os.Geteuid():
		err = fmt.Errorf("%w (owned by %s)", err, describeUser(info.uid))
	}
	return p.lockFailed("opening lock", err)
}

func notRegular(k kind, cause error) error {
	return reworded{fmt.Sprintf("not a regular file (%s)", k), cause}
}

func describeUser(uid int) string {
	id := strconv.Itoa(uid)
	if u, err := user.LookupId(id); err == nil {
		return u.Username + ", uid " + id
	}
	return "uid " + id
}
