package solosock

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	hasPermissions  = false // the directory's ACL governs access
	errNotPermitted = windows.ERROR_PRIVILEGE_NOT_HELD
	errNotDirectory = windows.ERROR_DIRECTORY

	shareData = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE
	shareAll  = shareData | windows.FILE_SHARE_DELETE

	reparseTagSocket    = 0x80000023 // IO_REPARSE_TAG_AF_UNIX
	reparseTagSurrogate = 0x20000000 // set in the tags that stand for another name
)

var errPlatform error

// A file is a bare handle, which no garbage collector closes and no child inherits.
type file windows.Handle

// open opens a reparse point itself, never what it leads to.
func open(name string, rights, share, disposition uint32) (file, error) {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return 0, err
	}
	const flags = windows.FILE_FLAG_OPEN_REPARSE_POINT | windows.FILE_FLAG_BACKUP_SEMANTICS
	h, err := windows.CreateFile(wide, rights, share, nil, disposition, flags, 0)
	return file(h), err
}

func openRead(name string) (file, error) {
	return open(name, windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
}

func createEntry(name string) (file, error) {
	return open(name, windows.GENERIC_READ|windows.GENERIC_WRITE, shareAll, windows.CREATE_NEW)
}

func (f file) close() error { return windows.CloseHandle(windows.Handle(f)) }

func (f file) readStart(buf []byte) (int, error) {
	var n uint32
	err := windows.ReadFile(windows.Handle(f), buf, &n, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_HANDLE_EOF) {
		err = nil
	}
	return int(n), err
}

func (f file) writeStart(data []byte) error {
	var n uint32
	return windows.WriteFile(windows.Handle(f), data, &n, new(windows.Overlapped))
}

func (f file) truncate() error { return windows.Ftruncate(windows.Handle(f), 0) }

func (f file) stat() (fileInfo, error) {
	var st windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f), &st); err != nil {
		return fileInfo{}, err
	}
	var tag struct{ attributes, reparseTag uint32 }
	if st.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 {
		err := windows.GetFileInformationByHandleEx(windows.Handle(f), windows.FileAttributeTagInfo,
			(*byte)(unsafe.Pointer(&tag)), uint32(unsafe.Sizeof(tag)))
		if err != nil {
			return fileInfo{}, err
		}
	}
	return fileInfo{
		id:      fileID{device: uint64(st.VolumeSerialNumber), inode: uint64(st.FileIndexHigh)<<32 | uint64(st.FileIndexLow)},
		kind:    kindOf(st.FileAttributes, tag.reparseTag),
		uid:     os.Geteuid(), // there are no uids, so no file is named as another user's
		links:   uint64(st.NumberOfLinks),
		size:    int64(st.FileSizeHigh)<<32 | int64(st.FileSizeLow),
		modTime: time.Unix(0, st.LastWriteTime.Nanoseconds()),
	}, nil
}

func kindOf(attributes, reparseTag uint32) kind {
	switch {
	case reparseTag == reparseTagSocket:
		return kindSocket
	case reparseTag&reparseTagSurrogate != 0:
		return kindSymlink
	case attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		return kindDirectory
	case attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0:
		return "reparse point"
	}
	return kindRegular
}

func lstat(name string) (fileInfo, error) {
	f, err := open(name, windows.FILE_READ_ATTRIBUTES, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return fileInfo{}, err
	}
	defer f.close() //nolint:errcheck // it was only examined
	return f.stat()
}

// unlink is not os.Remove, which would go on to try removing a directory.
func unlink(name string) error {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	return windows.DeleteFile(wide)
}

func rmdir(name string) error { return windows.Rmdir(name) }

func rename(from, to string) error { return windows.Rename(from, to) }

func touch(f file, _ string) error {
	now := windows.NsecToFiletime(time.Now().UnixNano())
	return windows.SetFileTime(windows.Handle(f), nil, nil, &now)
}

func chown(string, uint32) error       { return errors.ErrUnsupported }
func lchmod(string, fs.FileMode) error { return errors.ErrUnsupported }
func chmod(string, fs.FileMode) error  { return errors.ErrUnsupported }

func getwd() (string, error) { return windows.Getwd() }

// absolute may collapse "..", since Windows itself does so before it follows links.
func absolute(_, rel string) (string, error) { return filepath.Abs(rel) }
