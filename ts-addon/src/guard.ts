import { type Bound, bind } from "./bind.js";
import { hasCode, type SolosockError } from "./errors.js";
import type { Access } from "./options.js";
import type { Pacer } from "./pacer.js";
import type { SocketPath } from "./path.js";
import { isSameFile } from "./system.js";

/** What a guard needs from its listener. */
export interface Ward {
  readonly path: SocketPath;
  readonly access: Access;
  /** The socket in service, or undefined once the listener is closing. */
  socket(): Bound | undefined;
  /** Locks the file at the lock path, if that is no longer the one held. */
  retakeLock(): void;
  /** Listens on a new socket in place of the old one. */
  replace(socket: Bound): void;
}

const intervalMs = 1000;
const somethingElse = "something else is at the path";

export async function guard(ward: Ward, pacer: Pacer, signal: AbortSignal | undefined): Promise<void> {
  for (let socket = ward.socket(); socket; socket = ward.socket()) {
    signal?.throwIfAborted();
    let delay = intervalMs;
    try {
      repair(ward, socket);
      pacer.reset();
    } catch (error) {
      if (hasCode(error, "lost", "unsupported")) throw error;
      // It proves nothing, and may well be brief.
      delay = pacer.backOff(intervalMs);
    }
    await pacer.sleep(delay);
  }
}

/** One look. It returns only if both files are ours by the end. */
function repair(ward: Ward, socket: Bound): void {
  const { path } = ward;
  const info = unlessGone(() => path.sys.lstat(path.abs));
  if (info && !isSameFile(info, socket.id)) throw lost(path, somethingElse);
  try {
    ward.retakeLock();
  } catch (error) {
    if (isGone((error as Error).cause)) throw lost(path, "its directory is gone");
    // While our socket is there, whoever has the lock is about to be refused.
    if (info || !hasCode(error, "locked")) throw error;
    throw lost(path, "the socket is gone and another instance holds the lock");
  }
  if (info) return;
  try {
    ward.replace(bind(path, ward.access));
  } catch (error) {
    throw hasCode(error, "live", "not-socket") ? lost(path, somethingElse) : error;
  }
}

function unlessGone<T>(look: () => T): T | undefined {
  try {
    return look();
  } catch (error) {
    if (isGone(error)) return undefined;
    throw error;
  }
}

function isGone(error: unknown): boolean {
  return hasCode(error, "ENOENT", "ENOTDIR");
}

function lost(path: SocketPath, why: string): SolosockError {
  return path.refuse("lost", `${path.given} was lost: ${why}`);
}
