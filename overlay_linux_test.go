package solosock

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/solosock/solosock/internal/record"
	"github.com/solosock/solosock/internal/sys"
	"github.com/solosock/solosock/internal/testenv"
)

// The holder's host was renamed after it wrote its record, or it has a UTS namespace.
func TestRecordOfTheKernelsHolderIsLocalWhateverItsHost(t *testing.T) {
	sock := sockPath(t)
	holder := spawn(t, "lock", sock).Process.Pid
	if _, err := os.Stat("/proc/locks"); err != nil || content(t, "/proc/locks") == "" {
		testenv.Skip(t, "needs /proc/locks")
	}
	rec := record.Record{PID: holder, Host: "renamed", PIDNamespace: sys.PIDNamespace(), Since: 1000}
	must(t, os.WriteFile(sock+".lock", []byte(rec.String()), 0o600))
	st, err := Inspect(sock)
	must(t, err)
	if o := st.Owner; st.Lock != LockHeld || o == nil || o.PID != holder || o.Since.Unix() != 1000 || o.Liveness != LivenessAlive {
		t.Errorf("the lock is %s, by %+v", st.Lock, o)
	}
}

func TestOverlayIsLikeAnyFilesystem(t *testing.T) {
	testenv.OnOverlay(t, func(t *testing.T) {
		t.Run("a holder is found", TestRecordOfTheKernelsHolderIsLocalWhateverItsHost)
		t.Run("a passed socket is adopted", TestPassedSocketIsAdoptedAndSpared)
		t.Run("one that lost its name is not", TestPassedSocketThatLostItsNameIsNotAdopted)
		t.Run("nor one that a mount hides", func(t *testing.T) {
			sock := sockPath(t)
			manage(t, sock)
			must(t, unix.Mount("tmpfs", filepath.Dir(sock), "tmpfs", 0, ""))
			testenv.Foreign(t, sock+"2") // under another name, since it may count as passed too
			must(t, os.Rename(sock+"2", sock))
			_, err := OpenListener(sock)
			wantRefusal(t, err, CodeLive, sock, "PATH is in use by another process")
		})
	})
}
