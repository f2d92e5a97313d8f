// Puts a listening socket under a net.Server. server.listen(path) cannot keep the guarantees:
// libuv binds and listens in one step, cuts long paths short, and unlinks by name on close.

import cluster from "node:cluster";
import { once } from "node:events";
import { Server } from "node:net";
import type { Socket } from "./bind.js";
import { type SocketPath, typeName } from "./path.js";

// The largest backlog. The kernel lowers it to its own maximum.
export const backlog = 2 ** 31 - 1;

/** Servers whose listener is open or draining. Reusing one is refused: it would never emit "close" for the old socket. */
export const inService = new WeakSet<Server>();

export function validateServer(path: SocketPath, server: unknown): void {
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

/**
 * Has the server accept on the socket. It gets a duplicate, because it closes its descriptor
 * without telling anybody, and ours must stay open until closing has checked the file.
 */
export async function listen(path: SocketPath, server: Server, socket: Socket): Promise<void> {
  const copy = path.step("listening on", () => path.sys.lend(socket.fd, socket.address));
  try {
    // Pass the backlog as an argument: beside `fd`, Node ignores it as an option.
    server.listen({ fd: copy }, backlog);
    path.sys.settle();
    // A server that is closed within this tick never emits "listening".
    await (server.listening ? new Promise(process.nextTick) : once(server, "listening"));
  } catch (cause) {
    path.sys.reclaim(copy, socket.address);
    throw path.failed("listening on", cause);
  }
  const address = server.address();
  if (typeof address === "object" && address?.port) {
    server.close();
    path.sys.reclaim(copy, socket.address);
    throw path.refuse("unsupported", `cannot listen on ${path.given}: this server ignores a descriptor`);
  }
}

/** Closes the server's descriptor alone. An HTTP server's own close would hang up on idle connections too. */
export function stopAccepting(server: Server): void {
  if (server.listening) Server.prototype.close.call(server);
}

type Callback = Parameters<Server["close"]>[0];

/**
 * Runs `around` in place of `server.close`, until the returned function is called. A server
 * emits nothing when it starts to close, and until the last connection ended our own
 * descriptor would keep queueing clients whom nobody accepts.
 */
export function interceptClose(
  server: Server,
  around: (close: (callback?: Callback) => void, callback: Callback) => void,
): () => void {
  const { close } = server;
  const wasOwn = Object.hasOwn(server, "close");
  const intercepted: Server["close"] = (callback, ...rest) => {
    around((passed) => close.call(server, passed, ...rest), callback);
    return server;
  };
  server.close = intercepted;
  return () => {
    if (server.close !== intercepted) return; // somebody has wrapped it in turn
    if (wasOwn) server.close = close;
    else Reflect.deleteProperty(server, "close");
  };
}
