import type { Server } from "node:net";
import type { AbortOptions, Listener, ListenOptions, Lock, Status } from "./api.js";
import { inspectLock, inspectSocket } from "./inspect.js";
import { open, openUnder } from "./listener.js";
import { PathLock } from "./lock.js";
import { lock, record, release } from "./lockfile.js";
import { validateAccess, validateSignal } from "./options.js";
import { SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { validateServer } from "./server.js";
import { wait } from "./wait.js";

export type { AbortOptions, GuardOptions, Listener, ListenOptions, Lock, Status } from "./api.js";
export { type ErrorCode, type Owner, SolosockError } from "./errors.js";

/**
 * Makes `server` the only listener on `sockPath`, or rejects with a `SolosockError` having
 * harmed nothing. It is {@link tryLock} plus {@link Lock.listen}, and closing releases both.
 *
 * The lock goes as soon as the server has closed. A daemon with state to save after that
 * takes the lock itself, and closes it last of all.
 */
export async function openListener(server: Server, sockPath: string, options?: ListenOptions): Promise<Listener> {
  return open(new SocketPath(sockPath), server, options);
}

/**
 * {@link openListener} for a standby: while the path is in use, it waits. Standbys are served
 * in order of arrival, and a live holder is never displaced. Any refusal but `locked` or
 * `live` ends the wait, except a full disk while the queue may be what fills it.
 *
 * When the signal aborts, it rejects with the last refusal's code and owner, a message that
 * says how the wait stood, and the signal's reason as `cause`. Nothing is left behind.
 */
export async function waitListener(
  server: Server,
  sockPath: string,
  options?: ListenOptions & AbortOptions,
): Promise<Listener> {
  const path = new SocketPath(sockPath);
  const access = validateAccess(path, options);
  const signal = validateSignal(path, options);
  validateServer(path, server);
  return wait(path, signal, (file) => {
    // Validate again: the server may have been put to other use during the wait.
    validateServer(path, server);
    return openUnder(file, server, access, () => release(file)).start();
  });
}

/**
 * Takes the lock on `sockPath + ".lock"` without waiting, or throws a `SolosockError`. With
 * no socket it is a plain single-instance lock, and `sockPath` may be of any length.
 */
export function tryLock(sockPath: string): Lock {
  const file = lock(new SocketPath(sockPath));
  record(file);
  return new PathLock(file);
}

/**
 * {@link tryLock} for a standby. It waits as {@link waitListener} does, in the same queue.
 * That includes waiting out a live socket, since a killed holder's can outlast its lock.
 */
export async function waitLock(sockPath: string, options?: AbortOptions): Promise<Lock> {
  const path = new SocketPath(sockPath);
  return wait(path, validateSignal(path, options), (file) => {
    if (inspectSocket(path) === "live") throw path.live();
    return new PathLock(file);
  });
}

/**
 * Reports what is at `sockPath` and who holds its lock. It creates nothing and never takes
 * the lock, so it cannot make a starter fail. What it cannot establish is `unknown`. The
 * answer may be out of date at once: to act on a path, take its lock.
 */
export function inspect(sockPath: string): Status {
  const path = new SocketPath(sockPath);
  return { socket: inspectSocket(path), ...inspectLock(path), waiters: new Queue(path).count() };
}
