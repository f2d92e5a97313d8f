// Moves a running server to a new socket. Node has no public way to: close() and listen()
// would emit "close" and "listening", and an HTTP server would hang up on idle clients.
// So this file, and no other, uses the `_handle` that Node's own cluster module relies on.

import { createServer, type Server } from "node:net";
import { discard, type Socket } from "./bind.js";
import { attempt } from "./errors.js";
import type { SocketPath } from "./path.js";
import { backlog } from "./server.js";

interface Handle {
  [key: symbol]: unknown;
  close(): void;
  unref(): void;
}

type Internals = Server & { _handle?: Handle | null; _unref?: boolean };

/** The replaced sockets that are still serving their queues, each as a function that closes it early. */
export type Retired = Set<() => void>;

export function rebind(path: SocketPath, server: Internals, old: Socket, fresh: Socket, retired: Retired): void {
  const oldHandle = server._handle;
  // A handle finds its server under a private symbol. Bun's works differently.
  const owner = Object.getOwnPropertySymbols(oldHandle ?? {}).find((key) => oldHandle?.[key] === server);
  if (!owner || typeof oldHandle?.close !== "function") {
    discard(path, fresh);
    throw path.refuse("unsupported", `cannot restore ${path.given}: this runtime cannot move a server to a new socket`);
  }
  const handle = listeningHandle(path, fresh);
  handle[owner] = server;
  if (server._unref) handle.unref();
  server._handle = handle;

  let next: NodeJS.Immediate | undefined;
  const retire = () => {
    clearImmediate(next);
    retired.delete(retire);
    oldHandle.close();
    attempt(() => path.sys.close(old.fd));
  };
  retired.add(retire);
  // Closing the old socket now would drop the connections in its queue.
  const drain = () => {
    if (path.sys.hasQueued(old.fd)) next = setImmediate(drain);
    else retire();
  };
  drain();
}

/** Listens through a server that nobody else can see, so that a failure leaves the real one alone. */
function listeningHandle(path: SocketPath, socket: Socket): Handle {
  const donor: Internals = createServer().on("error", () => {});
  const copy = attempt(() => path.sys.lend(socket.fd, socket.address));
  if (copy !== undefined) donor.listen({ fd: copy }, backlog);
  const handle = donor._handle;
  if (!handle) {
    if (copy !== undefined) path.sys.reclaim(copy, socket.address);
    discard(path, socket);
    throw path.refuse("io", `listening on ${path.given} failed`);
  }
  path.sys.settle();
  donor._handle = null;
  return handle;
}
