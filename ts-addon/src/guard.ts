// Restores a listener's lock file and socket after somebody deletes them.

import type { Backoff } from "./backoff.js";
import { bind, type Socket } from "./bind.js";
import { attempt, hasCode, SolosockError } from "./errors.js";
import { checkLock, type LockFile, lock, record, release } from "./lockfile.js";
import { isSameFile } from "./sys/files.js";

const guardIntervalMs = 1000;

/** Runs one repair, and returns a setback that may pass, such as EMFILE. Throws if the path cannot be had back. */
export function check(run: () => void): SolosockError | undefined {
  try {
    run();
    return undefined;
  } catch (error) {
    if (!(error instanceof SolosockError) || hasCode(error, "lost", "unsupported")) throw error;
    return error;
  }
}

/** Sleeps until the next check, which comes sooner after a setback. */
export function pause(backoff: Backoff, setback: SolosockError | undefined): Promise<void> {
  if (setback) return backoff.sleep(backoff.next(guardIntervalMs));
  backoff.reset();
  return backoff.sleep(guardIntervalMs);
}

/** Makes both files ours again, or throws. Returns the new socket, if it had to bind one. */
export function repair(file: LockFile, socket: Socket): Socket | undefined {
  const { path } = file;
  const lost = (why: string) => path.refuse("lost", `${path.given} was lost: ${why}`);
  const somethingElse = "something else is at the path";
  const info = path.step("checking", () => unlessGone(() => path.sys.lstat(path.abs)));
  if (info && !isSameFile(info, socket.id)) throw lost(somethingElse);
  try {
    if (!checkLock(file)) relock(file);
  } catch (error) {
    if (isGone((error as Error).cause)) throw lost("its directory is gone");
    // A held lock is no loss while our socket is there: its holder will find the socket live, and let go.
    if (info || !hasCode(error, "locked")) throw error;
    throw lost("the socket is gone and another instance holds the lock");
  }
  try {
    return info ? undefined : bind(path, socket.access);
  } catch (error) {
    throw hasCode(error, "live", "not-socket") ? lost(somethingElse) : error;
  }
}

/** Moves the lock to the file that is now at PATH.lock. It changes `file` in place, since a Lock may share it. */
function relock(file: LockFile): void {
  const old = { ...file };
  record(Object.assign(file, lock(file.path)));
  attempt(() => release(old));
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
