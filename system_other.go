//go:build !(linux || darwin || freebsd || netbsd || openbsd || windows)

package solosock

import (
	"errors"
	"io/fs"
	"net"
	"runtime"
)

// newPath refuses every call with errPlatform. The rest of this file is never
// reached, and is here so that the package compiles.
var errPlatform = errors.New("solosock does not support locking on " + runtime.GOOS)

const (
	hasPermissions   = false
	hasPIDNamespaces = false
	maxAddress       = 0
)

var (
	errRefused, errAddressInUse, errNotPermitted, errNotDirectory error
	probeTypes                                                    []socketType
)

type file struct{}

func openLock(string) (file, error)        { return file{}, errPlatform }
func openRead(string) (file, error)        { return file{}, errPlatform }
func createEntry(string) (file, error)     { return file{}, errPlatform }
func (file) lockShared() error             { return errPlatform }
func (file) lock() error                   { return errPlatform }
func (file) unlock() error                 { return errPlatform }
func (file) close() error                  { return errPlatform }
func (file) readStart([]byte) (int, error) { return 0, errPlatform }
func (file) writeStart([]byte) error       { return errPlatform }
func (file) truncate() error               { return errPlatform }
func (file) stat() (fileInfo, error)       { return fileInfo{}, errPlatform }

func lstat(string) (fileInfo, error)          { return fileInfo{}, errPlatform }
func unlink(string) error                     { return errPlatform }
func rmdir(string) error                      { return errPlatform }
func rename(string, string) error             { return errPlatform }
func touch(file, string) error                { return errPlatform }
func chown(string, uint32) error              { return errPlatform }
func lchmod(string, fs.FileMode) error        { return errPlatform }
func chmod(string, fs.FileMode) error         { return errPlatform }
func getwd() (string, error)                  { return "", errPlatform }
func absolute(string, string) (string, error) { return "", errPlatform }

type socket struct {
	id       fileID
	adopted  bool
	listener *net.UnixListener
}

func newSocket() (*socket, error)                    { return nil, errPlatform }
func (*socket) bind(string) error                    { return errPlatform }
func (*socket) listen() error                        { return errPlatform }
func (*socket) close() error                         { return errPlatform }
func (*socket) acceptQueued() (*net.UnixConn, error) { return nil, errPlatform }
func connect(string, socketType) error               { return errPlatform }
func provesBound(error) bool                         { return false }

func hostname() string                           { return "" }
func pidNamespace() uint64                       { return 0 }
func liveness(int) Liveness                      { return LivenessUnknown }
func findHolder(string, fileID) (LockState, int) { return LockUnknown, 0 }
