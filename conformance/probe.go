package conformance

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// probeTable has a case for each row of the protocol's table, under the row's name.
var probeTable = map[string]func(*testing.T, implementation){
	"probeAbsent":    probeAbsent,
	"probeNotSocket": probeNotSocket,
	"probeLive":      probeLive,
	"probeStale":     probeStale,
	"probeError":     probeError,
}

func testProbe(t *testing.T) {
	for _, row := range slices.Sorted(maps.Keys(probeTable)) {
		t.Run(row, func(t *testing.T) { each(t, probeTable[row]) })
	}
}

func probeAbsent(t *testing.T, impl implementation) {
	dir, path := scratch(t)
	a := impl.start(t, "A")
	noneLeft := a.watchDescriptors(dir)
	equal(t, "replacedStale", a.opens(path).ReplacedStale, false)
	check(t, a.client(path).Echo())
	holdsOnly(t, dir, "s", "s.lock")

	a.must(peer.Close())
	holdsOnly(t, dir, "s.lock")
	lockIsFree(t, path)
	noneLeft()

	if claimed(peer.LockAlone) {
		a.must(peer.Lock(path))
		equal(t, "removed", a.must(peer.ClearStale()).Removed, false)
	}
}

func probeStale(t *testing.T, impl implementation) {
	dir, path := scratch(t)
	a := impl.start(t, "A")
	check(t, makeStale(path))
	equal(t, "replacedStale", a.opens(path).ReplacedStale, true)
	a.must(peer.Close())
	if !claimed(peer.LockAlone) {
		return
	}

	check(t, makeStale(path))
	a.must(peer.Lock(path))
	holdsOnly(t, dir, "s", "s.lock")
	equal(t, "removed", a.must(peer.ClearStale()).Removed, true)
	holdsOnly(t, dir, "s.lock")

	check(t, makeStale(path))
	equal(t, "replacedStale", a.must(peer.Listen("A")).ReplacedStale, true)
	a.serves(path)
}

func probeNotSocket(t *testing.T, impl implementation) {
	for _, o := range obstacles {
		t.Run(o.name, func(t *testing.T) {
			_, path := scratch(t)
			unchanged := o.place(t, path)
			impl.start(t, "A").probeRefuses(path, notSocket(path, o.kind))
			unchanged()
		})
	}
}

func probeLive(t *testing.T, impl implementation) {
	for name, serve := range map[string]func(*testing.T, string) *foreignServer{
		"idle":       listening,
		"queue full": overloaded,
		"datagram":   func(t *testing.T, path string) *foreignServer { return bound(t, path, unix.SOCK_DGRAM) },
		"not listening": func(t *testing.T, path string) *foreignServer {
			needSilentProbe(t)
			return bound(t, path, unix.SOCK_STREAM)
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, path := scratch(t)
			server := serve(t, path)
			unchanged := watch(t, path)
			a := impl.start(t, "A")
			a.probeRefuses(path, live(path))
			a.findsSocket(path, "live")
			unchanged()
			server.undisturbed(t)
		})
	}
}

func probeError(t *testing.T, impl implementation) {
	t.Run("EACCES", func(t *testing.T) {
		dir, path := scratch(t)
		check(t, makeStale(path))
		check(t, os.Chmod(path, 0))
		unchanged := watch(t, path)
		a := impl.startIn(t, "A", unprivileged(t, dir))
		a.probeRefuses(path, failed("refusing to remove", path+": connect", unix.EACCES))
		a.findsSocket(path, "unknown")
		unchanged()
	})
	t.Run("EMFILE", func(t *testing.T) {
		needLinux(t, "prlimit")
		_, path := scratch(t)
		a := impl.startIn(t, "A", setting{fresh: true})
		a.must(peer.Open(path, "A")) // a runtime opens some descriptors on first use
		a.must(peer.Close())
		check(t, makeStale(path))
		unchanged := watch(t, path)

		// One descriptor is left: the lock gets it, and the probe gets none.
		free := 0
		for open := a.Descriptors(); open[strconv.Itoa(free)] != ""; {
			free++
		}
		restore, err := limitDescriptors(a.HostPID(), uint64(free+1))
		check(t, err)
		a.probeRefuses(path, failed("refusing to remove", path+": connect", unix.EMFILE))
		unchanged()
		check(t, restore())
		equal(t, "replacedStale", a.opens(path).ReplacedStale, true)
	})
}

// probeRefuses requires the same refusal from each call that probes. Only a call
// that took the lock releases it.
func (in *instance) probeRefuses(path string, want refusal) {
	in.t.Helper()
	noneLeft := in.watchDescriptors(filepath.Dir(path))
	in.cannotOpen(path, want)
	lockIsFree(in.t, path)

	if claimed(peer.LockAlone) {
		in.must(peer.Lock(path))
		in.refuses(peer.Listen(in.name), want)
		in.refuses(peer.ClearStale(), want)
		lockIsHeld(in.t, path)
		in.must(peer.Unlock())
	}
	noneLeft()
}
