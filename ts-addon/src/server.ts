// Puts a bound socket under a net.Server. server.listen(path) cannot keep the guarantees:
// libuv binds and listens in one step, cuts long paths short, and unlinks by name on close.

import cluster from "node:cluster";
import { once } from "node:events";
import { Server } from "node:net";
import { type Bound, discard, removeClosed } from "./bind.js";
import { attempt, SolosockError } from "./errors.js";
import { type SocketPath, typeName } from "./path.js";

// The kernel lowers it to its own maximum.
export const backlog = 2 ** 31 - 1;

/** Servers with a listener. One that listened again while draining would never report the old socket closed. */
export const inService = new WeakSet<Server>();

export function checkServer(path: SocketPath, server: unknown): void {
  if (!(server instanceof Server)) {
    if (process.versions.bun && server instanceof require("node:http").Server) {
      throw path.refuse("unsupported", `cannot listen on ${path.given}: Bun's HTTP server is not a net.Server`);
    }
    const remedy = "for an Express or Koa handler pass http.createServer(handler), and for Fastify pass app.server";
    throw path.refuse("invalid-option", `invalid server: it is ${typeName(server)} and not a net.Server; ${remedy}`);
  }
  if (server.listening) {
    throw path.refuse("invalid-option", "invalid server: it is listening already; pass one that is not");
  }
  if (inService.has(server)) {
    throw path.refuse("invalid-option", 'invalid server: it is still closing; wait for its "close" event');
  }
  if (cluster.isWorker) {
    const why = "a cluster worker cannot listen on its own descriptor; open it in the primary";
    throw path.refuse("unsupported", `cannot listen on ${path.given}: ${why}`);
  }
}

/** Runs the listen step. The server owns the descriptor from here on; a failure undoes the bind. */
export async function listen(path: SocketPath, server: Server, socket: Bound): Promise<void> {
  try {
    path.sys.disown(socket.fd);
    // As an option, the backlog would be ignored.
    server.listen({ fd: socket.fd }, backlog);
    // A server that is closed within this tick never emits "listening".
    await (server.listening ? new Promise(process.nextTick) : once(server, "listening"));
    const address = server.address();
    if (typeof address === "object" && address?.port) {
      server.close();
      throw path.refuse("unsupported", `cannot listen on ${path.given}: this server ignores a descriptor`);
    }
  } catch (cause) {
    abandon(path, socket);
    throw cause instanceof SolosockError ? cause : path.failed("listening on", cause);
  }
}

/** A server that fails to listen may or may not have closed the descriptor. */
export function abandon(path: SocketPath, socket: Bound): void {
  if (path.sys.reclaim(socket.fd, socket.address)) discard(path, socket);
  else attempt(() => removeClosed(path, socket));
}
