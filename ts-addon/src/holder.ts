// Pins the process that holds a lock, on the kernel's word and never on the record's alone.

import { readlinkSync } from "node:fs";
import { attempt, hasCode, type SolosockError } from "./errors.js";
import { findHolder, inspectLock } from "./inspect.js";
import { liveness } from "./owner.js";
import type { SocketPath } from "./path.js";
import type { StopSignal } from "./sys/addon.js";
import type { FileID } from "./sys/files.js";
import { lockAmongDescriptors } from "./sys/proclocks.js";

/** A process that held the lock when it was pinned. */
export interface Holder {
  readonly pid: number;
  /** Sends the signal if the process still holds the lock. */
  signal(signal: StopSignal): void;
  hasLetGo(): boolean;
  close(): void;
}

export function refuseToStop(path: SocketPath, why: string, cause?: unknown): SolosockError {
  return path.refuse("unsupported", `refusing to stop the holder of ${path.given}: ${why}`, cause);
}

/** Pins the holder of a held lock, or throws the refusal. `pid` is the one that the kernel names, if any. */
export function pin(path: SocketPath, id: FileID | undefined, pid: number | undefined): Holder {
  if (!id) throw refuseToStop(path, unseen);
  return process.platform === "linux" ? pinByPidfd(path, id, pid) : pinByPeer(path);
}

export const servedByAnother = "a process that does not hold the lock serves it";
const unseen = "its process cannot be seen from here";
const ourselves = "it is this process";

function pinByPidfd(path: SocketPath, id: FileID, pid: number | undefined): Holder {
  const { sys } = path;
  // A /proc from another PID namespace would give numbers that mean other processes here.
  if (!pid || attempt(() => readlinkSync("/proc/self")) !== `${process.pid}`) throw refuseToStop(path, unseen);
  const notHeld = () => refuseToStop(path, `pid ${pid} took the lock but does not hold it; a child of it may`);
  let pidfd: number;
  try {
    pidfd = sys.pidfdOpen(pid);
  } catch (cause) {
    if (hasCode(cause, "ESRCH")) throw notHeld();
    throw hasCode(cause, "ENOSYS", "EPERM") ? refuseToStop(path, unseen, cause) : unexamined(path, pid, cause);
  }
  const hasExited = () => sys.hasQueued(pidfd); // a pidfd becomes readable when its process exits
  // The exit is tested last: until then the number is this process's, so the descriptors were its own.
  const holds = () => lockAmongDescriptors(pid, id) === "held" && !hasExited();
  const close = () => attempt(() => sys.close(pidfd));
  try {
    if (!holds()) throw notHeld();
    if (pid === process.pid) throw refuseToStop(path, ourselves);
  } catch (cause) {
    const gone = hasExited();
    close();
    if (hasCode(cause, "unsupported")) throw cause;
    throw gone ? notHeld() : unexamined(path, pid, cause);
  }
  return {
    pid,
    signal: (signal) => deliver(path, () => attempt(holds) !== false && sys.pidfdSignal(pidfd, signal)),
    // A process that is exiting has no descriptors a moment before its lock is free.
    hasLetGo: () =>
      (hasExited() || attempt(() => lockAmongDescriptors(pid, id)) === "not held") && findHolder(path, id).pid !== pid,
    close,
  };
}

/** macOS names no lock's holder, so the socket's server and the local record must agree. */
function pinByPeer(path: SocketPath): Holder {
  const { sys } = path;
  const { owner } = inspectLock(path);
  const connection = attempt(() => sys.dial(path.address()));
  if (connection === undefined) throw refuseToStop(path, unseen);
  const pid = attempt(() => sys.peer(connection, "pid"));
  attempt(() => sys.close(connection));
  if (!pid || owner?.liveness !== "alive") throw refuseToStop(path, unseen);
  if (pid !== owner.pid) throw refuseToStop(path, servedByAnother);
  if (pid === process.pid) throw refuseToStop(path, ourselves);
  const hasLetGo = () => {
    const now = inspectLock(path);
    return liveness(pid) === "dead" || now.lock === "free" || (now.owner !== undefined && now.owner.pid !== pid);
  };
  return {
    pid,
    signal: (signal) => deliver(path, () => hasLetGo() || process.kill(pid, signal)),
    hasLetGo,
    close() {},
  };
}

function deliver(path: SocketPath, send: () => void): void {
  try {
    send();
  } catch (cause) {
    if (!hasCode(cause, "ESRCH")) throw path.failed("signalling the holder of", cause);
  }
}

function unexamined(path: SocketPath, pid: number, cause: unknown): SolosockError {
  return refuseToStop(path, `pid ${pid} cannot be examined: ${path.sys.describe(cause)}`, cause);
}
