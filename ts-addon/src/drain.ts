import type { Server } from "node:net";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { Socket } from "./bind.js";
import { attempt } from "./errors.js";
import type { Retired } from "./rebind.js";
import type { System } from "./sys/system.js";

/** Resolves once the server has accepted everybody queued on a socket whose name is gone, or has been closed. */
export async function serveQueue(sys: System, server: Server, socket: Socket, retired: Retired): Promise<void> {
  // Empty the queue before the shutdown, after which poll calls the socket readable for ever.
  while (server.listening && (retired.size > 0 || sys.hasQueued(socket.fd))) await nextTurn();
  if (!server.listening) return;
  // On Linux this refuses a client that found the name before the unlink and has yet to connect.
  attempt(() => sys.shutdown(socket.fd));
  // One may have got in since the poll. The queue is empty once the event loop has polled and accepted nobody.
  let accepted = true;
  const note = () => {
    accepted = true;
  };
  server.on("connection", note).on("drop", note);
  while (accepted && server.listening) {
    accepted = false;
    await nextTurn();
    await nextTurn(); // the first may come before the loop's next poll
  }
  server.off("connection", note).off("drop", note);
}
