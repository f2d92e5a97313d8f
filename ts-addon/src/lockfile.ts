import { attempt, hasCode, runAll, type SolosockError } from "./errors.js";
import { holderIn, ownRecord } from "./owner.js";
import type { SocketPath } from "./path.js";
import { formatRecord, readRecord, releasedRecord, writeRecord } from "./record.js";
import { type FileId, kindOf } from "./system.js";

/** PATH.lock, open and locked. */
export interface LockFile {
  readonly fd: number;
  readonly id: FileId;
}

/** Somebody else has the lock. A waiter meets this many times a second, and words it only once. */
export class Busy {
  readonly #record: Buffer;

  constructor(record: Buffer) {
    this.#record = record;
  }

  refusal(path: SocketPath): SolosockError {
    return path.locked(holderIn(this.#record));
  }
}

const lockRounds = 8;

/** Runs the lock and record steps. */
export function acquire(path: SocketPath): LockFile {
  const file = tryAcquire(path);
  if (file instanceof Busy) throw file.refusal(path);
  return file;
}

export function tryAcquire(path: SocketPath): LockFile | Busy {
  const { sys } = path;
  for (let round = 0; round < lockRounds; round++) {
    const fd = openLockFile(path);
    let state: "open" | "locked" | "kept" = "open";
    try {
      const id = path.lockStep("opening lock", () => sys.fstat(fd));
      const kind = kindOf(id);
      if (kind !== "regular file") throw path.lockFailed("opening lock", `not a regular file (${kind})`);
      if (!path.lockStep("locking", () => sys.flock(fd, "exclusive"))) return new Busy(readRecord(sys, fd));
      state = "locked";
      // A lock on a file that was deleted since we opened it excludes nobody.
      if (!path.lockStep("checking lock", () => sys.leadsTo(path.lockName, id))) continue;
      writeRecord(sys, fd, formatRecord(ownRecord()));
      state = "kept";
      return { fd, id };
    } finally {
      if (state === "locked") attempt(() => sys.unlock(fd));
      if (state !== "kept") attempt(() => sys.close(fd));
    }
  }
  throw path.lockFailed("checking lock", "it keeps being replaced");
}

/** Leaves the file in place: unlinking it would let one starter lock the old inode and another a new one. */
export function release(path: SocketPath, { fd }: LockFile): void {
  writeRecord(path.sys, fd, releasedRecord);
  runAll(
    // After a bare close, a child between fork and exec would keep the lock held.
    () => path.lockStep("unlocking", () => path.sys.unlock(fd)),
    () => path.lockStep("closing lock", () => path.sys.close(fd)),
  );
}

function openLockFile(path: SocketPath): number {
  try {
    return path.sys.open(path.lockName, "create");
  } catch (cause) {
    if (hasCode(cause, "ENOENT")) throw path.noDirectory(cause);
    throw path.lockFailed("opening lock", explain(path, cause), cause);
  }
}

/** Adds to a failed open what a person needs in order to act on it. */
function explain({ sys, lockName }: SocketPath, cause: unknown): string {
  const info = attempt(() => sys.lstat(lockName));
  if (info && !info.isFile()) return `not a regular file (${kindOf(info)})`;
  if (info && hasCode(cause, "EACCES", "EPERM") && Number(info.uid) !== process.geteuid?.()) {
    const name = sys.userName(Number(info.uid));
    return `${sys.describe(cause)} (owned by ${name && `${name}, `}uid ${info.uid})`;
  }
  return sys.describe(cause);
}
