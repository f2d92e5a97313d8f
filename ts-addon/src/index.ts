import type { Server, Socket } from "node:net";
import type {
  AbortOptions,
  Daemon,
  DialResult,
  DrainableListener,
  ListenOptions,
  Lock,
  Outdated,
  Status,
  StopOptions,
  WaitOptions,
} from "./api.js";
import { reach } from "./client/dial.js";
import { chooseRuntimePath } from "./client/runtimepath.js";
import { inspectLock, inspectSocket } from "./inspect.js";
import { PathLock } from "./lock.js";
import { lock, record, release } from "./lockfile.js";
import { open, openUnder } from "./open.js";
import {
  refuseReplace,
  validate,
  validateDaemon,
  validateKillAfter,
  validateOutdated,
  validateReplace,
  validateSignal,
} from "./options.js";
import { SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { validateServer } from "./server.js";
import { stopHolder } from "./stop.js";
import { wait } from "./wait.js";

export type {
  AbortOptions,
  Daemon,
  DialResult,
  DrainableListener,
  GuardOptions,
  Listener,
  ListenOptions,
  Lock,
  Outcome,
  Outdated,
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
  // The queue comes before the lock, or a standby that moves between them could be missed.
  const [waiters, heir] = [queue.count(), queue.heir()];
  const status = { socket: inspectSocket(path), ...inspectLock(path), waiters };
  return heir ? { ...status, heir } : status;
}

/**
 * Connects to `sockPath`, and waits while the socket is absent, stale or busy. Any other failure
 * rejects at once. When the signal aborts, the code is `io`, the message says what was being
 * waited for, and the signal's reason is the `cause`. The signal has no hold on the connection.
 */
export async function dial(sockPath: string, options?: AbortOptions): Promise<Socket> {
  const path = new SocketPath(sockPath);
  return (await reach(path, { signal: validateSignal(path, options) })).socket;
}

/**
 * {@link dial}, and starts the daemon if nobody has the path. Clients that race take turns, so only
 * one starts it. The daemon is detached, is never killed, and does not keep this process alive.
 * If it exits before it serves, the error ends with the last of what it wrote.
 */
export async function dialOrStart(sockPath: string, daemon: Daemon, options?: AbortOptions): Promise<Socket> {
  const path = new SocketPath(sockPath);
  return (await reach(path, { signal: validateSignal(path, options), daemon: validateDaemon(path, daemon) })).socket;
}

/**
 * {@link dialOrStart}, and also starts the daemon if the holder's version is `outdated`. The daemon
 * does the replacing: it must wait with its own `version`, and the same predicate as `replace`.
 */
export async function dialOrUpgrade(
  sockPath: string,
  daemon: Daemon,
  outdated: Outdated,
  options?: AbortOptions,
): Promise<DialResult> {
  const path = new SocketPath(sockPath);
  return reach(path, {
    signal: validateSignal(path, options),
    daemon: validateDaemon(path, daemon),
    outdated: validateOutdated(path, outdated),
  });
}

/**
 * Returns a short socket path for `app`, in a directory that is this user's alone, which it creates.
 * That is under `$XDG_RUNTIME_DIR`, `$TMPDIR` or `/tmp`, so cron and a login shell can get different ones.
 */
export function runtimePath(app: string): string {
  return chooseRuntimePath(app);
}
