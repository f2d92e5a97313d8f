//go:build linux

package main

import (
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// callsAlone makes the system calls of an open and a close, with none of the library's code
// between them. It shows how much of the time tuning could remove.
func callsAlone(sock string, withRecord bool) {
	var st unix.Stat_t
	var host unix.Utsname
	var record [64]byte
	sock = must(unix.Getwd()) + "/" + sock
	lock := must(unix.Open(sock+".lock", unix.O_CREAT|unix.O_RDWR|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0o600))
	check(unix.Fstat(lock, &st))
	check(unix.Flock(lock, unix.LOCK_EX|unix.LOCK_NB))
	check(unix.Lstat(sock+".lock", &st))
	if withRecord {
		unix.Getpid()
		check(unix.Uname(&host))
		must(unix.Pread(lock, record[:], 0))
		must(unix.Pwrite(lock, record[:], 0))
	}
	_ = unix.Lstat(sock, &st)
	fd := must(unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0))
	check(unix.Fchmod(fd, 0o600))
	check(unix.Bind(fd, &unix.SockaddrUnix{Name: sock}))
	check(unix.Lstat(sock, &st))
	check(unix.Listen(fd, unix.SOMAXCONN))
	file := os.NewFile(uintptr(fd), "")
	ln := must(net.FileListener(file))

	_ = unix.Lstat(sock+".queue", &st)
	check(unix.Lstat(sock, &st))
	check(unix.Unlink(sock))
	check(ln.Close())
	check(file.Close())
	if withRecord {
		check(unix.Fstat(lock, &st))
		must(unix.Pread(lock, record[:], 0))
		must(unix.Pwrite(lock, record[:], 0))
	}
	check(unix.Flock(lock, unix.LOCK_UN))
	check(unix.Close(lock))
}
