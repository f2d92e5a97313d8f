package sys

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/windows"

	"github.com/solosock/solosock/internal/testenv"
)

func TestReparsePointsAreNeverRegularFiles(t *testing.T) {
	const point = windows.FILE_ATTRIBUTE_REPARSE_POINT
	for _, tc := range []struct {
		attributes, tag uint32
		want            Kind
	}{
		{windows.FILE_ATTRIBUTE_NORMAL, 0, KindRegular},
		{point, reparseTagSocket, KindSocket},
		{point, windows.IO_REPARSE_TAG_SYMLINK, KindSymlink},
		{point | windows.FILE_ATTRIBUTE_DIRECTORY, windows.IO_REPARSE_TAG_MOUNT_POINT, KindSymlink},
		{point, 0x8000001b, "reparse point"},
	} {
		if got := kindOf(tc.attributes, tc.tag); got != tc.want {
			t.Errorf("tag %#x is a %s, want a %s", tc.tag, got, tc.want)
		}
	}
}

// A scanner opens the file, and shares it with nobody.
// Our call meets a sharing violation.
// The scanner closes the file 12 ms later, by the test's own clock.
func TestScannerIsWaitedOut(t *testing.T) {
	for step, call := range map[string]func(name string) error{
		"unlink": Unlink,
		"rename": func(name string) error { return Rename(name, name+"2") },
		"open": func(name string) error {
			f, err := OpenRead(name)
			if err != nil {
				return err
			}
			return f.Close()
		},
	} {
		name := testenv.Dir(t) + `\file`
		scanner, err := Open(name, windows.GENERIC_READ, 0, windows.CREATE_NEW)
		testenv.Must(t, err)
		synctest.Test(t, func(t *testing.T) {
			if err := call(name); !errors.Is(err, windows.ERROR_SHARING_VIOLATION) {
				t.Errorf("%s, while the scanner stays: %v", step, err)
			}
			time.AfterFunc(12*time.Millisecond, func() { _ = scanner.Close() })
			if err := call(name); err != nil {
				t.Errorf("%s: %v", step, err)
			}
		})
	}
}
