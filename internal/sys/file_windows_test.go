package sys

import (
	"testing"

	"golang.org/x/sys/windows"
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
