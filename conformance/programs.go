package conformance

import (
	"bufio"
	"errors"
	"os/exec"
	"testing"

	"github.com/solosock/solosock/conformance/internal/peer"
)

// These cases check that programs which we did not write agree with us.

func testFlockCommandAndWeExcludeEachOther(t *testing.T) {
	needLinux(t, "flock(1)")
	needProgram(t, "flock")
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		flock := exec.Command("flock", path+".lock", "sh", "-c", "echo held; exec cat")
		stdin, err := flock.StdinPipe()
		check(t, err)
		defer stdin.Close() // in case the test fails first
		stdout, err := flock.StdoutPipe()
		check(t, err)
		check(t, flock.Start())
		_, err = bufio.NewReader(stdout).ReadString('\n')
		check(t, err)

		a := impl.start(t, "A")
		a.cannotOpen(path, locked(path))
		a.finds(path, recordless(t, path, flock.Process.Pid, 0))

		check(t, errors.Join(stdin.Close(), flock.Wait()))
		a.opens(path)
		flock = exec.Command("flock", "--nonblock", "--conflict-exit-code=42", path+".lock", "true")
		_ = flock.Run()
		equal(t, "flock's exit status", flock.ProcessState.ExitCode(), 42)
	})
}

// This socat serves a single connection, so a probe that it noticed would use it up.
func testSocatIsLeftAlone(t *testing.T) {
	needProgram(t, "socat")
	needSilentProbe(t)
	each(t, func(t *testing.T, impl implementation) {
		_, path := scratch(t)
		socat := exec.Command("socat", "UNIX-LISTEN:"+path, "PIPE")
		check(t, socat.Start())
		t.Cleanup(func() {
			_ = socat.Process.Kill()
			_ = socat.Wait()
		})
		a := impl.start(t, "A")
		eventually(t, func() error {
			if !exists(path) {
				return errors.New("socat has not bound " + path)
			}
			return nil
		})
		a.probeRefuses(path, live(path))

		var client *peer.Client
		eventually(t, func() (err error) { // it may not be listening yet
			client, err = peer.Dial(path)
			return err
		})
		check(t, errors.Join(client.Echo(), client.Close()))
	})
}
