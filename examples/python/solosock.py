"""The only listener on a Unix socket path: the core of spec/protocol.md.

Refusals have the protocol's codes, with shorter messages. There is no owner
record and no queue, so the lock file is never written and PATH.queue is left alone.
"""

from __future__ import annotations

import errno
import fcntl
import grp
import os
import re
import socket
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

LOCK_ROUNDS = 8
MAX_ADDRESS = 107 if sys.platform == "linux" else 103
MAX_GID = 4294967294
LARGEST_BACKLOG = 2**31 - 1  # The kernel lowers it to its own limit.


class Error(Exception):
    """A refusal or a failed step. `code` says which, such as "locked" or "io"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Listener:
    """The only listener on a path. Accept from `socket`, and end with `close`.

    `mode` defaults to 0o600, or to 0o660 with a `group`, which is a name or a gid.
    Raises Error, having undone what it did, if the path cannot be had.
    """

    def __init__(self, path: str, mode: int | None = None, group: str = "") -> None:
        self._given, self._path = path, _validate_path(path)
        mode = _validate_mode(mode, group)
        gid = _validate_group(group)
        self._pid = os.getpid()
        # Each step pushes what undoes it. Run backwards, those are the closing steps.
        with _step(f"opening {self._path}"), ExitStack() as self._undo:
            self._lock()
            self.replaced_stale = self._probe()
            self._bind(mode, gid)
            self._undo = self._undo.pop_all()

    def close(self) -> None:
        """Remove the socket and release the lock. A second close does nothing."""
        with _step(f"closing {self._path}"):
            self._undo.close()

    def _lock(self) -> None:
        name = self._path + ".lock"
        flags = os.O_CREAT | os.O_RDWR | os.O_CLOEXEC | os.O_NOFOLLOW | os.O_NONBLOCK
        for _ in range(LOCK_ROUNDS):
            with _step(f"locking {name}"):
                try:
                    # A bare descriptor, which the garbage collector cannot close.
                    fd = os.open(name, flags, 0o600)
                except FileNotFoundError:
                    raise _invalid_path(self._path, "its directory does not exist") from None
                self._undo.callback(os.close, fd)
                opened = os.fstat(fd)
                if not stat.S_ISREG(opened.st_mode):
                    raise Error("io", f"locking {name}: not a regular file")
                try:
                    fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise Error("locked", f"{self._path} is in use by another instance") from None
                self._undo.callback(self._unlock, fd)
                if _leads_to(name, opened):
                    return
                # The file was deleted after we opened it, so its lock excludes nobody.
                self._undo.close()
        raise Error("io", f"locking {name}: it keeps being replaced")

    def _probe(self) -> bool:
        """Clear the path for a bind, or refuse. Return whether a stale socket was removed."""
        with _step(f"probing {self._path}"), suppress(FileNotFoundError):
            _require_socket(self._path, os.lstat(self._path))
            # The datagram goes first: it finds a socket that does not listen yet, or is busy.
            for kind in (socket.SOCK_DGRAM, socket.SOCK_STREAM):
                if _answers(self._address(), kind):
                    raise _live(self._path)
            os.unlink(self._path)
            return True
        return False

    def _bind(self, mode: int, gid: int | None) -> None:
        path = self._path
        with _step(f"binding {path}"):
            self.socket = self._undo.enter_context(socket.socket(socket.AF_UNIX))
            if sys.platform == "linux":
                # The file takes this mode at birth, so no stranger can start to connect.
                with _ignore(errno.EINVAL, errno.ENOSYS, errno.EOPNOTSUPP):
                    os.fchmod(self.socket.fileno(), 0o600)
            try:
                self.socket.bind(self._address())
            except OSError as error:
                if error.errno == errno.EADDRINUSE:
                    raise _live(path) from None
                raise
            try:
                bound = os.lstat(path)
            except OSError:
                # We cannot tell whose file is there, so it may go only if it is stale.
                with suppress(OSError):
                    self.socket.close()
                with suppress(Error):
                    self._probe()
                raise
        _require_socket(path, bound)
        self._undo.callback(self._unlink, bound)
        if gid is not None:
            with _step(f"setting group of {path}"):
                os.lchown(path, -1, gid)
        if stat.S_IMODE(bound.st_mode) != mode:
            with _step(f"setting mode of {path}"):
                _chmod(path, mode, bound)
        with _step(f"listening on {path}"):
            self.socket.listen(LARGEST_BACKLOG)

    def _address(self) -> str:
        """Return the absolute path or, if that is too long for a socket, the path as given."""
        if len(os.fsencode(self._path)) <= MAX_ADDRESS:
            return self._path
        if os.path.join(os.getcwd(), self._given) != self._path:
            raise _invalid_path(self._given, "the working directory has changed")
        return self._given

    # A forked child shares the lock and the socket with its parent, so it skips these two.

    def _unlink(self, bound: os.stat_result) -> None:
        # Only an open socket pins its inode. After that, a successor's may have the number.
        pinned = self.socket.fileno() != -1
        if os.getpid() == self._pid and pinned and _leads_to(self._path, bound):
            with suppress(FileNotFoundError):
                os.unlink(self._path)

    def _unlock(self, fd: int) -> None:
        if os.getpid() == self._pid:
            fcntl.flock(fd, fcntl.LOCK_UN)


def _validate_path(path: str) -> str:
    """Return the path made absolute."""
    if not path or path.endswith("/"):
        raise _invalid_path(path, "it does not name a file")
    if re.search(r"[\x00-\x1f\x7f-\x9f]", path):
        raise _invalid_path(path, "it contains a control character")
    if re.match(r"@|unix:/|[A-Za-z][A-Za-z0-9+.-]+://", path):
        raise _invalid_path(path, "it is an abstract address or a URL, not a file path")
    if len(os.fsencode(path)) > MAX_ADDRESS:
        raise _invalid_path(path, f"it is longer than {MAX_ADDRESS} bytes")
    with _step(f"resolving {path}"):
        # Not os.path.abspath, which collapses "..": that is wrong after a symlink.
        return path if os.path.isabs(path) else os.path.join(os.getcwd(), path)


def _validate_mode(mode: int | None, group: str) -> int:
    if mode is None:
        return 0o660 if group else 0o600
    if mode & ~0o777 or not mode & 0o200:
        raise Error("invalid-option", f"invalid mode {mode:#o}: use 0o200 and no more than 0o777")
    return mode


def _validate_group(group: str) -> int | None:
    if not group:
        return None
    try:
        gid = int(group) if re.fullmatch("[0-9]+", group) else grp.getgrnam(group).gr_gid
    except (KeyError, ValueError):
        raise Error("invalid-option", f"invalid group {group!r}: no such group") from None
    if gid > MAX_GID:
        raise Error("invalid-option", f"invalid group {group!r}: the largest gid is {MAX_GID}")
    return gid


def _answers(address: str, kind: socket.SocketKind) -> bool:
    with socket.socket(socket.AF_UNIX, kind) as probe:
        probe.setblocking(False)
        try:
            with _ignore(errno.EPROTOTYPE, errno.EAGAIN, errno.EINPROGRESS):
                probe.connect(address)
        except ConnectionRefusedError:
            return False
    return True


def _chmod(path: str, mode: int, bound: os.stat_result) -> None:
    """Set the socket's mode, and never that of a symlink's target."""
    # Python reports EOPNOTSUPP from this call as NotImplementedError.
    with suppress(NotImplementedError), _ignore(errno.ENOSYS, errno.EOPNOTSUPP, errno.EPERM):
        os.chmod(path, mode, follow_symlinks=False)
        return
    if not _leads_to(path, bound):
        raise Error("io", f"setting mode of {path}: the socket was replaced")
    os.chmod(path, mode)


def _leads_to(name: str, file: os.stat_result) -> bool:
    try:
        return os.path.samestat(os.lstat(name), file)
    except FileNotFoundError:
        return False


def _require_socket(path: str, file: os.stat_result) -> None:
    if not stat.S_ISSOCK(file.st_mode):
        raise Error("not-socket", f"refusing to remove {path}: not a socket")


def _live(path: str) -> Error:
    return Error("live", f"{path} is in use by another process")


def _invalid_path(path: str, reason: str) -> Error:
    return Error("invalid-path", f"invalid socket path {path!r}: {reason}")


@contextmanager
def _step(doing: str) -> Iterator[None]:
    """Report a failed system call as an "io" error that names the step."""
    try:
        yield
    except OSError as error:
        raise Error("io", f"{doing}: {error.strerror}") from error


@contextmanager
def _ignore(*errnos: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in errnos:
            raise
