package testenv

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// OnOverlay runs test with every [Dir] on an overlay of two filesystems. There, as on
// btrfs, stat gives a file another device than the kernel's tables do. It runs the
// calling test again in a mount namespace of its own, so that no mount outlives it.
func OnOverlay(t *testing.T, test func(t *testing.T)) {
	t.Helper()
	const variable = "SOLOSOCK_TEST_OVERLAY"
	if dir := os.Getenv(variable); dir != "" {
		if err := mountOverlay(dir); err != nil {
			t.Skipf("cannot mount an overlay: %v", err)
		}
		t.Setenv(dirVariable, dir+"/merged")
		test(t)
		return
	}
	cmd := Self("", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(cmd.Env, variable+"="+Dir(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	out, err := cmd.CombinedOutput()
	var exit *exec.ExitError
	switch {
	case err != nil && !errors.As(err, &exit):
		t.Skipf("needs a mount namespace: %v", err)
	case err == nil && bytes.Contains(out, []byte("--- SKIP: ")):
		t.Skipf("%s", out)
	case err != nil || !bytes.Contains(out, []byte("--- PASS: "+t.Name())):
		t.Fatalf("on an overlay (%v):\n%s", err, out)
	}
}

func mountOverlay(dir string) error {
	lower, top, merged := dir+"/lower", dir+"/top", dir+"/merged"
	return errors.Join(
		os.Mkdir(lower, 0o700), unix.Mount("tmpfs", lower, "tmpfs", 0, ""),
		os.Mkdir(top, 0o700), unix.Mount("tmpfs", top, "tmpfs", 0, ""),
		os.Mkdir(top+"/upper", 0o700), os.Mkdir(top+"/work", 0o700), os.Mkdir(merged, 0o700),
		unix.Mount("overlay", merged, "overlay", 0, "xino=off,lowerdir="+lower+",upperdir="+top+"/upper,workdir="+top+"/work"),
	)
}
