import type { Server } from "node:net";
import type { AbortOptions, DrainableListener, ListenOptions, Lock, Status, StopOptions, WaitOptions } from "./api.js";
import { inspectLock, inspectSocket } from "./inspect.js";
import { open, openUnder } from "./listener.js";
import { PathLock } from "./lock.js";
import { lock, record, release } from "./lockfile.js";
import { refuseReplace, validate, validateKillAfter, validateReplace, validateSignal } from "./options.js";
import { SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { validateServer } from "./server.js";
import { stopHolder } from "./stop.js";
import { wait } from "./wait.js";

export type {
  AbortOptions,
  DrainableListener,
  GuardOptions,
  Listener,
  ListenOptions,
  Lock,
  Status,
  StopOptions,
  WaitOptions,
} from "./api.js";
export { type ErrorCode, type Owner, SolosockError } from "./errors.js";

/**
 * Makes `server` the only listener on `sockPath`, or rejects with a `SolosockError` having
 * harmed nothing. It is {@link tryLock} plus {@link Lock.listen}, and closing releases both.
 *
 * The lock goes as soon as the server has closed. A daemon with state to save after that
 * takes the lock itself, and closes it last of all.
 */
export async function openListener(
  server: Server,
  sockPath: string,
  options?: ListenOptions,
): Promise<DrainableListener> {
  return open(new SocketPath(sockPath), server, options);
}

/**
 * {@link openListener} for a standby: while the path is in use, it waits. Standbys are served
 * in order of arrival, and a live holder is never displaced. Any refusal but `locked` or
 * `live` ends the wait, except a full disk while the queue may be what fills it. A holder that closes
 * hands its socket to the first standby, so no client is refused in between.
 *
 * When the signal aborts, it rejects with the last refusal's code and owner, a message that
 * says how the wait stood, and the signal's reason as `cause`. Nothing is left behind.
 */
export async function waitListener(
  server: Server,
  sockPath: string,
  options?: WaitOptions,
): Promise<DrainableListener> {
  const path = new SocketPath(sockPath);
  const { access, version } = validate(path, options);
  const request = {
    signal: validateSignal(path, options),
    isHeir: true,
    replace: validateReplace(path, options),
    version,
  };
  validateServer(path, server);
  return wait(path, request, (file, inherit) => {
    // Validate again: the server may have been put to other use during the wait.
    validateServer(path, server);
    return openUnder(file, server, access, inherit(), { closed: () => release(file) }).start();
  });
}

/**
 * Takes the lock on `sockPath + ".lock"` without waiting, or throws a `SolosockError`. With
 * no socket it is a plain single-instance lock, and `sockPath` may be of any length.
 */
export function tryLock(sockPath: string): Lock<DrainableListener> {
  const file = lock(new SocketPath(sockPath));
  record(file);
  return new PathLock(file);
}

/**
 * {@link tryLock} for a standby. It waits as {@link waitListener} does, in the same queue.
 * That includes waiting out a live socket, since a killed holder's can outlast its lock.
 */
export async function waitLock(sockPath: string, options?: AbortOptions): Promise<Lock<DrainableListener>> {
  const path = new SocketPath(sockPath);
  const signal = validateSignal(path, options);
  refuseReplace(path, options, "waitListener or takeOver");
  return wait(path, { signal, isHeir: false, replace: false, version: "" }, (file) => {
    if (inspectSocket(path) === "live") throw path.live();
    return new PathLock(file);
  });
}

/**
 * {@link waitLock} for a daemon with state that will listen. It is an heir, as {@link waitListener}
 * is, so clients queue on the last holder's socket until {@link Lock.listen}, which starts from `options`.
 */
export async function takeOver(sockPath: string, options?: WaitOptions): Promise<Lock<DrainableListener>> {
  const path = new SocketPath(sockPath);
  const { version } = validate(path, options);
  const request = {
    signal: validateSignal(path, options),
    isHeir: true,
    replace: validateReplace(path, options),
    version,
  };
  const defaults = { mode: options?.mode, group: options?.group, version };
  return wait(path, request, (file, inherit) => {
    const spare = inherit();
    if (!spare && inspectSocket(path) === "live") throw path.live();
    return new PathLock(file, spare, defaults);
  });
}

/**
 * Sends SIGTERM to the holder of `sockPath`, and resolves once that holder has let go, or at once
 * if there is none. A successor is never signalled. Where the kernel cannot vouch for the holder,
 * it rejects with `unsupported` and has signalled nobody. When the signal aborts, the code is `locked`.
 */
export async function stop(sockPath: string, options?: StopOptions): Promise<void> {
  const path = new SocketPath(sockPath);
  return stopHolder(path, validateSignal(path, options), validateKillAfter(path, options));
}

/**
 * Reports what is at `sockPath` and who holds its lock. It creates nothing and never takes
 * the lock, so it cannot make a starter fail. What it cannot establish is `unknown`. The
 * answer may be out of date at once: to act on a path, take its lock.
 */
export function inspect(sockPath: string): Status {
  const path = new SocketPath(sockPath);
  const queue = new Queue(path);
  const status = { socket: inspectSocket(path), ...inspectLock(path), waiters: queue.count() };
  const heir = queue.heir();
  return heir ? { ...status, heir } : status;
}
