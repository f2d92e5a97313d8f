package solosock

import (
	"context"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/testenv"
)

func TestWatcherWakesWhenTheHolderDies(t *testing.T) {
	sock := sockPath(t)
	holder := spawn(t, "lock", sock)
	var w watcher
	defer w.close()
	if !w.watchLock(sock+".lock") || w.watchLock(sock+".lock") {
		t.Fatal("want a fresh watch once only")
	}
	holder.kill()
	if !w.sleep(t.Context(), testenv.Patience) {
		t.Error("slept through it")
	}
}

func TestWatcherWakesForAnEntrysOwnerAlone(t *testing.T) {
	q := steadyQueue(t)
	ahead := mustEnter(t, q)
	var w watcher
	defer w.close()
	w.watchEntry(ahead.name())
	ahead.touch()
	q.test(ahead.entry, true)
	if w.sleep(t.Context(), 5*time.Millisecond) {
		t.Error("woke for a heartbeat or a test")
	}
	ahead.leave()
	if !w.sleep(t.Context(), testenv.Patience) {
		t.Error("slept through the owner's leaving")
	}
}

func TestWatcherSleepIsCancelled(t *testing.T) {
	sock := sockPath(t)
	mustLock(t, sock)
	var w watcher
	defer w.close()
	w.watchLock(sock + ".lock")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if w.sleep(ctx, 24*time.Hour) {
		t.Error("reported an event")
	}
}
