package solosock

import (
	"context"
	"testing"
	"time"

	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

func TestWatcherWakesWhenTheHolderDies(t *testing.T) {
	sock := sockPath(t)
	holder := spawn(t, "lock", sock)
	var w sys.Watcher
	defer w.Close()
	if !w.Watch(sock+".lock") || w.Watch(sock+".lock") {
		t.Fatal("want a fresh watch once only")
	}
	holder.kill()
	if !w.Sleep(t.Context(), testenv.Patience) {
		t.Error("slept through it")
	}
}

func TestWatcherSleepIsCancelled(t *testing.T) {
	sock := sockPath(t)
	mustLock(t, sock)
	var w sys.Watcher
	defer w.Close()
	w.Watch(sock + ".lock")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if w.Sleep(ctx, 24*time.Hour) {
		t.Error("reported an event")
	}
}

// A waiter with a predicate reads the record at each look. If it opened the lock file to
// do that, its own close would wake it, and it would spin.
func TestReadingTheHoldersVersionWakesNobody(t *testing.T) {
	sock := sockPath(t)
	holder, err := TakeOver(t.Context(), sock, WithVersion("2"))
	must(t, err)
	defer holder.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	looks := 0
	_, err = WaitListener(ctx, sock, WithReplaceIf(func(string) bool { looks++; return false }))
	if err == nil || looks > 50 {
		t.Errorf("looked %d times, and got %v", looks, err)
	}
}
