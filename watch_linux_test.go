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
