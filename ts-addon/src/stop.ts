// Stopping: find the holder, pin it, signal it, and wait until it has let go.

import { Backoff, pollLimitMs, secondsSince } from "./backoff.js";
import { attempt, hasCode, SolosockError } from "./errors.js";
import { type Holder, pin, refuseToStop, servedByAnother } from "./holder.js";
import { findHolder, inspectLock, inspectSocket } from "./inspect.js";
import { type LockFile, openLock } from "./lockfile.js";
import type { SocketPath } from "./path.js";
import { hungAfterMs, Queue } from "./queue.js";
import { isExiting } from "./sys/proclocks.js";

export async function stopHolder(
  path: SocketPath,
  signal: AbortSignal | undefined,
  killAfter = Infinity,
): Promise<void> {
  signal?.throwIfAborted();
  const start = performance.now();
  const holder = await find(path, signal);
  if (!holder) return;
  const backoff = new Backoff(signal, { keepsAlive: true });
  try {
    holder.signal("SIGTERM");
    let killAt = performance.now() + killAfter;
    while (!holder.hasLetGo()) {
      if (signal?.aborted) throw giveUp(path, holder, start, signal.reason);
      if (performance.now() >= killAt) {
        holder.signal("SIGKILL");
        killAt = Infinity;
        backoff.reset();
      }
      await backoff.sleep(Math.min(backoff.next(pollLimitMs), killAt - performance.now()));
    }
  } finally {
    backoff.close();
    holder.close();
  }
}

/**
 * Returns the holder, pinned, or undefined if there is none. A lock that is changing hands can
 * look like any refusal for a moment, so a refusal stands only once it has lasted.
 */
export async function find(path: SocketPath, signal: AbortSignal | undefined): Promise<Holder | undefined> {
  const backoff = new Backoff(signal, { keepsAlive: true });
  let last = { message: "", since: 0 };
  try {
    for (;;) {
      const isLastLook = last.message !== "" && performance.now() - last.since > patience(path);
      try {
        return look(path);
      } catch (error) {
        if (!(error instanceof SolosockError) || error.code !== "unsupported") throw error;
        if (error.message !== last.message) last = { message: error.message, since: performance.now() };
        else if (isLastLook) throw error;
        if (!signal?.aborted) await backoff.sleep(backoff.next(pollLimitMs));
        if (signal?.aborted) throw error;
      }
    }
  } finally {
    backoff.close();
  }
}

/** How long a refusal must last. It is longer while the holder is exiting, or an heir has yet to take a free lock. */
function patience(path: SocketPath): number {
  const { lock, owner } = inspectLock(path);
  const changing = lock === "held" ? owner && isExiting(owner.pid) : new Queue(path).heir();
  return changing ? hungAfterMs : pollLimitMs;
}

function look(path: SocketPath): Holder | undefined {
  const id = attempt(() => path.sys.lstat(path.lockName));
  const { lock, pid } = id?.isFile() ? findHolder(path, id) : { lock: "unknown", pid: undefined };
  if (lock === "held" || (lock === "unknown" && isHeld(path))) return pin(path, id, pid);
  if (inspectSocket(path) === "live") throw refuseToStop(path, servedByAnother);
  return undefined;
}

/** Tests the lock by taking it for a moment, for when the kernel's table cannot tell. */
function isHeld(path: SocketPath): boolean {
  let file: LockFile;
  try {
    file = openLock(path, "read");
  } catch (error) {
    if (hasCode((error as Error).cause, "ENOENT", "ENOTDIR")) return false;
    throw error;
  }
  try {
    return !path.lockStep("locking", () => path.sys.flock(file.fd, "shared"));
  } finally {
    attempt(() => path.sys.unlock(file.fd));
    attempt(() => path.sys.close(file.fd));
  }
}

function giveUp(path: SocketPath, { pid }: Holder, start: number, cause: unknown): SolosockError {
  const message = `gave up stopping ${path.given} after ${secondsSince(start)}s: pid ${pid} has not let go`;
  return new SolosockError("locked", path.given, message, { owner: inspectLock(path).owner, cause });
}
