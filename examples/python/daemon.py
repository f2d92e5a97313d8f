"""A daemon that tells each client its pid, until SIGTERM or SIGINT: python3 daemon.py PATH."""

import os
import select
import signal
import socket
import sys
from contextlib import closing, suppress

import solosock


def stop_signals() -> int:
    """Return a descriptor that becomes readable at SIGTERM or SIGINT.

    The signals then interrupt nothing, so opening and closing always run to their end.
    """
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    return readable


def serve(server: socket.socket, stop: int) -> None:
    server.setblocking(False)
    while stop not in select.select([server, stop], [], [])[0]:
        # A client may be gone before it is accepted or answered.
        with suppress(BlockingIOError, ConnectionError), server.accept()[0] as client:
            client.sendall(f"{os.getpid()}\n".encode())


def main() -> None:
    if len(sys.argv) != 2:
        print("usage: python3 daemon.py PATH", file=sys.stderr)
        sys.exit(2)
    stop = stop_signals()
    try:
        with closing(solosock.Listener(sys.argv[1])) as listener:
            serve(listener.socket, stop)
    except solosock.Error as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
