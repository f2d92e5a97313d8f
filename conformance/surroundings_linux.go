package conformance

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases change the host's name, its users or its mounts, in namespaces of their own.

// unshare moves the calling goroutine, and the fresh peers that it starts from then on,
// into a new namespace. Subtests are other goroutines, and stay outside.
func unshare(t *testing.T, namespace int) {
	t.Helper()
	needRoot(t)
	runtime.LockOSThread() // for good: the thread ends with the goroutine
	needNamespaces(t, unix.Unshare(namespace))
	if namespace == unix.CLONE_NEWNS {
		needNamespaces(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	}
}

// ownHost returns a function that renames the host for the calling goroutine and its fresh peers.
func ownHost(t *testing.T) (rename func(string)) {
	t.Helper()
	unshare(t, unix.CLONE_NEWUTS)
	return func(name string) { check(t, unix.Sethostname([]byte(name))) }
}

// ownMounts returns a function that mounts for the calling goroutine and its fresh peers.
func ownMounts(t *testing.T) (mount func(source, target, kind string, flags uintptr, options string)) {
	t.Helper()
	unshare(t, unix.CLONE_NEWNS)
	return func(source, target, kind string, flags uintptr, options string) {
		t.Helper()
		if err := unix.Mount(source, target, kind, flags, options); err != nil {
			t.Skipf("needs a kernel that can mount %s on %s: %v", source, target, err)
		}
		t.Cleanup(func() { check(t, unix.Unmount(target, unix.MNT_DETACH)) })
	}
}

func testHolderOutlivesItsHostName(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		rename := ownHost(t)
		rename("before")
		_, path := scratch(t)
		a, b := impl.other().startIn(t, "A", setting{fresh: true}), impl.startIn(t, "B", setting{fresh: true})
		a.opens(path)
		needLockTable(t, path)
		want := locked(path).and(fmt.Sprintf(": pid %d on before", a.PID))
		owner := b.cannotOpen(path, want).Owner

		// The record alone could be another machine's, but the kernel names the same pid.
		rename("after")
		equal(t, "refusal's owner", ownerOf(b.cannotOpen(path, want)), withLiveness(t, owner, "unknown"))
		b.finds(path, status{socket: "live", lock: "held", owner: withLiveness(t, owner, "alive")})

		a.must(peer.Close())
		a.opens(path)
		b.cannotOpen(path, locked(path).and(fmt.Sprintf(": pid %d on after", a.PID)))
	})
}

// A name that would clear a terminal, and how it must be shown.
const rawName, shownName = "a\x1b[2J\u009bé", `a\x1b[2J\x9bé`

func testHostNameIsEscaped(t *testing.T) {
	needLocalRecords(t)
	each(t, func(t *testing.T, impl implementation) {
		ownHost(t)(rawName)
		_, path := scratch(t)
		a := impl.startIn(t, "A", setting{fresh: true})
		a.opens(path)
		owner := ownerOf(a.cannotOpen(path, locked(path).and(fmt.Sprintf(": pid %d on %s%s", a.PID, shownName, thisProcess))))
		equal(t, "owner", owner, peer.Owner{PID: a.PID, Host: shownName, Since: owner.Since, Liveness: "alive"})
		a.must(peer.Close())

		holdLock(t, path) // with no record, so that the name comes from the kernel
		needLockTable(t, path)
		a.finds(path, status{socket: "absent", lock: "held", owner: peer.Owner{PID: os.Getpid(), Host: shownName, Liveness: "alive"}})
	})
}

func testUserAndGroupNamesAreEscaped(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		mount := ownMounts(t)
		dir, path := scratch(t)
		for name, entry := range map[string]string{"passwd": ":x:54321:54321::/:/bin/false\n", "group": ":x:54321:\n"} {
			check(t, os.WriteFile(dir+"/"+name, []byte(rawName+entry), 0o644))
			mount(dir+"/"+name, "/etc/"+name, "", unix.MS_BIND, "")
		}
		s := unprivileged(t, dir)
		s.fresh = true
		a := impl.startIn(t, "A", s)
		a.refuses(peer.Open(path, "A").WithGroup(rawName),
			failed("setting group of", path, unix.EPERM).and(" (this process is not a member of group "+shownName+")"))
		check(t, os.Chown(path+".lock", 54321, 54321))
		a.cannotOpen(path, failed("opening lock", path+".lock", unix.EACCES).and(" (owned by "+shownName+", uid 54321)"))
	})
}

// Here, as on btrfs, stat gives a file one device and /proc/locks another, and two files
// of one mount can have the same inode number.
func testInspectOnAnOverlayOverTwoFilesystems(t *testing.T) {
	each(t, func(t *testing.T, impl implementation) {
		mount := ownMounts(t)
		lower, _ := scratch(t)
		upper, _ := scratch(t)
		dir, path := scratch(t)
		mount("tmpfs", lower, "tmpfs", 0, "")
		mount("tmpfs", upper, "tmpfs", 0, "")
		check(t, errors.Join(os.Mkdir(upper+"/files", 0o700), os.Mkdir(upper+"/work", 0o700)))
		below := map[uint64]string{}
		for i := range 64 {
			name := fmt.Sprint("/", i)
			write(t, lower+name+".lock", "")
			below[lstat(t, lower+name+".lock").Ino] = dir + name
		}
		mount("overlay", dir, "overlay", 0, fmt.Sprintf("lowerdir=%s,upperdir=%s/files,workdir=%[2]s/work,xino=off", lower, upper))

		a, b := impl.other().startIn(t, "A", setting{fresh: true}), impl.startIn(t, "B", setting{fresh: true})
		a.opens(path)
		needLockTable(t, path)
		b.finds(path, status{socket: "live", lock: "held", owner: ownerOf(b.cannotOpen(path, lockedBy(path, a)))})
		a.must(peer.Close())
		b.finds(path, status{socket: "absent", lock: free()})
		holdLock(t, path)
		b.finds(path, recordless(t, path, os.Getpid(), 0))

		twin, found := below[lstat(t, path+".lock").Ino]
		if !found {
			t.Skip("needs a tmpfs that numbers its own inodes, to give two files one number")
		}
		b.finds(twin, status{socket: "absent", lock: "unknown"})
	})
}
