package sys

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
	HasPermissions  = false // the directory's ACL governs access
	ErrNotPermitted = windows.ERROR_PRIVILEGE_NOT_HELD
	ErrNotDirectory = windows.ERROR_DIRECTORY
	ErrReadOnly     = windows.ERROR_WRITE_PROTECT

	shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

	reparseTagSocket    = 0x80000023 // IO_REPARSE_TAG_AF_UNIX
	reparseTagSurrogate = 0x20000000 // set in the tags that stand for another name
)

// A File is a bare handle, which no garbage collector closes and no child inherits.
type File windows.Handle

// Open opens a reparse point itself, never what it leads to.
func Open(name string, rights, share, disposition uint32) (f File, err error) {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return 0, err
	}
	const flags = windows.FILE_FLAG_OPEN_REPARSE_POINT | windows.FILE_FLAG_BACKUP_SEMANTICS
	err = pastScanners(func() error {
		h, err := windows.CreateFile(wide, rights, share, nil, disposition, flags, 0)
		f = File(h)
		return err
	})
	return f, err
}

func OpenRead(name string) (File, error) {
	return Open(name, windows.GENERIC_READ, shareAll, windows.OPEN_EXISTING)
}

func CreateNew(name string) (File, error) {
	return Open(name, windows.GENERIC_READ|windows.GENERIC_WRITE, shareAll, windows.CREATE_NEW)
}

func (f File) Close() error { return windows.CloseHandle(windows.Handle(f)) }

func (f File) ReadStart(buf []byte) (int, error) {
	var n uint32
	err := windows.ReadFile(windows.Handle(f), buf, &n, new(windows.Overlapped))
	if errors.Is(err, windows.ERROR_HANDLE_EOF) {
		err = nil
	}
	return int(n), err
}

func (f File) WriteStart(data []byte) error {
	var n uint32
	return windows.WriteFile(windows.Handle(f), data, &n, new(windows.Overlapped))
}

func (f File) Truncate() error { return windows.Ftruncate(windows.Handle(f), 0) }

func (f File) Stat() (FileInfo, error) {
	var st windows.ByHandleFileInformation
	if err := windows.GetFileInformationByHandle(windows.Handle(f), &st); err != nil {
		return FileInfo{}, err
	}
	var tag struct{ attributes, reparseTag uint32 }
	if st.FileAttributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0 {
		err := windows.GetFileInformationByHandleEx(windows.Handle(f), windows.FileAttributeTagInfo,
			(*byte)(unsafe.Pointer(&tag)), uint32(unsafe.Sizeof(tag)))
		if err != nil {
			return FileInfo{}, err
		}
	}
	return FileInfo{
		ID:      f.id(&st),
		Kind:    kindOf(st.FileAttributes, tag.reparseTag),
		UID:     os.Geteuid(), // there are no uids, so no file is named as another user's
		Links:   uint64(st.NumberOfLinks),
		Size:    int64(st.FileSizeHigh)<<32 | int64(st.FileSizeLow),
		ModTime: time.Unix(0, st.LastWriteTime.Nanoseconds()),
	}, nil
}

// id asks for the 128-bit id, since on ReFS the 64 bits in st are not unique. Filesystems
// such as FAT have only those.
func (f File) id(st *windows.ByHandleFileInformation) FileID {
	var full struct{ volume, low, high uint64 } // FILE_ID_INFO
	err := windows.GetFileInformationByHandleEx(windows.Handle(f), windows.FileIdInfo,
		(*byte)(unsafe.Pointer(&full)), uint32(unsafe.Sizeof(full)))
	if err != nil || full.low|full.high == 0 {
		return FileID{device: uint64(st.VolumeSerialNumber), inode: uint64(st.FileIndexHigh)<<32 | uint64(st.FileIndexLow)}
	}
	return FileID{device: full.volume, inode: full.low, inodeHigh: full.high}
}

func kindOf(attributes, reparseTag uint32) Kind {
	switch {
	case reparseTag == reparseTagSocket:
		return KindSocket
	case reparseTag&reparseTagSurrogate != 0:
		return KindSymlink
	case attributes&windows.FILE_ATTRIBUTE_DIRECTORY != 0:
		return KindDirectory
	case attributes&windows.FILE_ATTRIBUTE_REPARSE_POINT != 0:
		return "reparse point"
	}
	return KindRegular
}

func Lstat(name string) (FileInfo, error) {
	f, err := Open(name, windows.FILE_READ_ATTRIBUTES, shareAll, windows.OPEN_EXISTING)
	if err != nil {
		return FileInfo{}, err
	}
	defer f.Close() //nolint:errcheck // it was only examined
	return f.Stat()
}

// Unlink is not os.Remove, which would go on to try removing a directory.
func Unlink(name string) error {
	wide, err := windows.UTF16PtrFromString(name)
	if err != nil {
		return err
	}
	return pastScanners(func() error { return windows.DeleteFile(wide) })
}

func Rmdir(name string) error {
	return pastScanners(func() error { return windows.Rmdir(name) })
}

func Rename(from, to string) error {
	return pastScanners(func() error { return windows.Rename(from, to) })
}

func Touch(f File, _ string) error {
	now := windows.NsecToFiletime(time.Now().UnixNano())
	return windows.SetFileTime(windows.Handle(f), nil, nil, &now)
}

func Chown(string, uint32) error       { return errors.ErrUnsupported }
func Lchmod(string, fs.FileMode) error { return errors.ErrUnsupported }
func Chmod(string, fs.FileMode) error  { return errors.ErrUnsupported }

func Getwd() (string, error) { return windows.Getwd() }

// Absolute may collapse "..", since Windows itself does so before it follows links.
func Absolute(_, rel string) (string, error) { return filepath.Abs(rel) }
