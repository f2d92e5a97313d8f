"""The hello, `open` and `close` of conformance/peer-protocol.md."""

from __future__ import annotations

import json
import os
import select
import socket
import sys
import threading
from contextlib import suppress
from typing import Any

import solosock
from daemon import stop_signals


class Server:
    """A listener that sends each client a name, and then echoes."""

    def __init__(self, listener: solosock.Listener, name: str) -> None:
        self.listener = listener
        self.greeting = f"{name}\n".encode()
        self.clients: list[socket.socket] = []
        listener.socket.setblocking(False)

    def fileno(self) -> int:
        return self.listener.socket.fileno()

    def accept(self) -> None:
        with suppress(BlockingIOError, ConnectionError):
            client, _ = self.listener.socket.accept()
            client.setblocking(True)
            client.sendall(self.greeting)
            self.clients.append(client)
            threading.Thread(target=echo, args=(client,), daemon=True).start()

    def close(self) -> None:
        while self.clients:
            with suppress(OSError):  # The client may have hung up first.
                self.clients.pop().shutdown(socket.SHUT_RDWR)
        self.listener.close()


def echo(client: socket.socket) -> None:
    with client, suppress(OSError):
        while data := client.recv(4096):
            client.sendall(data)


def perform(request: dict[str, Any], servers: list[Server]) -> dict[str, object]:
    if request["op"] == "open" and not request.get("replace"):
        listener = solosock.Listener(request["path"], request.get("mode"), request.get("group", ""))
        servers.append(Server(listener, request.get("name", "")))
        return {"replacedStale": listener.replaced_stale, "inherited": False}
    if request["op"] == "close" and servers:
        servers[-1].close()
        return {}
    raise ValueError("this peer can only open, and close what it opened")


def answer(line: bytes, servers: list[Server]) -> dict[str, object]:
    op = ""
    try:
        request = json.loads(line)
        op = request["op"]
        return {"op": op, "ok": True, **perform(request, servers)}
    except solosock.Error as error:
        return {"op": op, "ok": False, "code": error.code, "message": str(error)}
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        return {"op": op, "ok": False, "code": "peer", "message": repr(error)}


def main() -> None:
    stop = stop_signals()
    servers: list[Server] = []
    # Unbuffered, because select cannot see a request that waits in a buffer.
    with open(sys.stdin.fileno(), "rb", buffering=0) as requests:
        print(json.dumps({"op": "hello", "ok": True, "pid": os.getpid()}), flush=True)
        while True:
            serving = [server for server in servers if server.fileno() != -1]
            ready, _, _ = select.select([stop, requests, *serving], [], [])
            if stop in ready:
                break
            for server in serving:
                if server in ready:
                    server.accept()
            if requests in ready:
                if not (line := requests.readline()):
                    break
                print(json.dumps(answer(line, servers)), flush=True)
    for server in servers:
        server.close()


if __name__ == "__main__":
    main()
