//go:build !(linux || darwin || freebsd || netbsd || openbsd || windows)

package sys

import (
	"errors"
	"io/fs"
	"net"
)

// Nothing here is reached, since the library refuses every call on such a system.
// It lets programs compile, and lists what a port has to supply.

var errPlatform = errors.ErrUnsupported

const (
	HasDatagrams     = false
	HasPermissions   = false
	HasPIDNamespaces = false
	MaxAddress       = 0
)

var ErrRefused, ErrAddressInUse, ErrNotPermitted, ErrNotDirectory, ErrReadOnly error

type File int

func OpenRead(string) (File, error)        { return 0, errPlatform }
func CreateNew(string) (File, error)       { return 0, errPlatform }
func (File) LockShared() error             { return errPlatform }
func (File) Lock() error                   { return errPlatform }
func (File) Unlock() error                 { return errPlatform }
func (File) Close() error                  { return errPlatform }
func (File) ReadStart([]byte) (int, error) { return 0, errPlatform }
func (File) WriteStart([]byte) error       { return errPlatform }
func (File) Truncate() error               { return errPlatform }
func (File) Stat() (FileInfo, error)       { return FileInfo{}, errPlatform }

func Lstat(string) (FileInfo, error)          { return FileInfo{}, errPlatform }
func Unlink(string) error                     { return errPlatform }
func Rmdir(string) error                      { return errPlatform }
func Rename(string, string) error             { return errPlatform }
func Touch(File, string) error                { return errPlatform }
func Chown(string, uint32) error              { return errPlatform }
func Lchmod(string, fs.FileMode) error        { return errPlatform }
func Chmod(string, fs.FileMode) error         { return errPlatform }
func Getwd() (string, error)                  { return "", errPlatform }
func Absolute(string, string) (string, error) { return "", errPlatform }

type Socket struct {
	Listener *net.UnixListener
}

func NewSocket() (*Socket, error)                    { return nil, errPlatform }
func (*Socket) Bind(string) error                    { return errPlatform }
func (*Socket) Listen() error                        { return errPlatform }
func (*Socket) Close() error                         { return errPlatform }
func (*Socket) AcceptQueued() (*net.UnixConn, error) { return nil, errPlatform }
func Connect(string, SocketType) error               { return errPlatform }
func ProvesBound(error) bool                         { return false }

func Hostname() string                    { return "" }
func PIDNamespace() uint64                { return 0 }
func Alive(int) Answer                    { return Unknown }
func Locked(string, FileID) (Answer, int) { return Unknown, 0 }
