package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
)

const nobody = 65534

// onLinux chooses between the two outcomes that the protocol gives.
func onLinux(here, elsewhere string) string {
	if runtime.GOOS == "linux" {
		return here
	}
	return elsewhere
}

// unprivileged is a setting in which permissions count, for a peer that owns files.
func unprivileged(t *testing.T, files ...string) setting {
	t.Helper()
	if os.Geteuid() != 0 {
		return setting{}
	}
	for _, name := range files {
		check(t, os.Lchown(name, nobody, nobody))
	}
	s := setting{unprivileged: true}
	if err := s.try(); errors.Is(err, syscall.EINVAL) {
		t.Skipf("needs a kernel with ambient capabilities: %v", err)
	}
	return s
}

// container is a setting in which the peer is pid 1 and has its own mounts: /proc,
// and a tmpfs on dir if there are options for one.
func container(t *testing.T, dir, tmpfsOptions string) setting {
	t.Helper()
	needLinux(t, "namespaces")
	s := setting{prelude: "mount -t proc proc /proc &&", isolated: true}
	needNamespaces(t, s.try())
	if tmpfsOptions != "" {
		s.fresh = true
		s.prelude += fmt.Sprintf(" mount -t tmpfs -o %s tmpfs '%s' &&", tmpfsOptions, dir)
		if err := s.try(); err != nil {
			t.Skipf("needs a kernel whose tmpfs takes %s: %v", tmpfsOptions, err)
		}
	}
	return s
}

// try runs the setting's prelude with no peer.
func (s setting) try() error {
	trial := exec.Command("sh", "-c", s.prelude+" true")
	trial.SysProcAttr = new(syscall.SysProcAttr)
	s.apply(trial)
	if out, err := trial.CombinedOutput(); err != nil {
		return fmt.Errorf("%w %s", err, bytes.Join(bytes.Fields(out), []byte(" ")))
	}
	return nil
}

// sees returns our name for what the instance calls path.
func (in *instance) sees(path string) string {
	return fmt.Sprintf("/proc/%d/root%s", in.HostPID(), path)
}

// watchDescriptors returns a check that the instance has closed what it opens from now on.
func (in *instance) watchDescriptors(dir string) (noneLeft func()) {
	before := in.Descriptors()
	return func() {
		in.t.Helper()
		eventually(in.t, func() error { return in.Leaked(before, dir) })
	}
}

// pidNamespace returns the inode of ours, or 0 if there are none.
func pidNamespace() uint64 {
	var st syscall.Stat_t
	_ = syscall.Stat("/proc/self/ns/pid", &st)
	return st.Ino
}

// spareGroup returns a group that we may give to a file: not our own, if possible.
func spareGroup() int {
	if os.Geteuid() == 0 {
		return 4242
	}
	groups, _ := os.Getgroups()
	for _, gid := range groups {
		if gid != os.Getegid() {
			return gid
		}
	}
	return os.Getegid()
}
