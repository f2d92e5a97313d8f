import { attempt, hasCode, runAll, type SolosockError } from "./errors.js";
import { holderIn, ownRecord } from "./owner.js";
import type { SocketPath } from "./path.js";
import { formatRecord, readRecord, releasedRecord, writeRecord } from "./record.js";
import { type FileId, kindOf } from "./system.js";

const lockRounds = 8;

/** An open PATH.lock. */
export interface LockFile {
  readonly fd: number;
  readonly id: FileId;
}

/** Runs the lock and record steps. */
export function acquire(path: SocketPath): LockFile {
  const contender = new Contender(path);
  try {
    const file = contender.try();
    if (file) return file;
    throw contender.refusal();
  } finally {
    contender.close();
  }
}

/** Tries for the lock. It keeps a busy file open, so that a waiter's next try is one system call. */
export class Contender {
  readonly #path: SocketPath;
  #file: LockFile | undefined;

  constructor(path: SocketPath) {
    this.#path = path;
  }

  /** Returns the file, locked and now the caller's, or undefined if somebody else has the lock. */
  try(): LockFile | undefined {
    const path = this.#path;
    const { sys } = path;
    for (let round = 0; round < lockRounds; round++) {
      this.#file ??= openLockFile(path);
      const file = this.#file;
      if (!path.lockStep("locking", () => sys.flock(file.fd, "exclusive"))) return undefined;
      try {
        // A lock on a file that was deleted since we opened it excludes nobody.
        if (path.lockStep("checking lock", () => sys.leadsTo(path.lockName, file.id))) {
          writeRecord(sys, file.fd, formatRecord(ownRecord()));
          this.#file = undefined;
          return file;
        }
      } finally {
        if (this.#file) attempt(() => sys.unlock(file.fd));
        this.close();
      }
    }
    throw path.lockFailed("checking lock", "it keeps being replaced");
  }

  /** Words the last try's failure. */
  refusal(): SolosockError {
    return this.#path.locked(this.#file && holderIn(readRecord(this.#path.sys, this.#file.fd)));
  }

  close(): void {
    const file = this.#file;
    this.#file = undefined;
    if (file) attempt(() => this.#path.sys.close(file.fd));
  }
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

function openLockFile(path: SocketPath): LockFile {
  let fd: number;
  try {
    fd = path.sys.open(path.lockName, "create");
  } catch (cause) {
    if (hasCode(cause, "ENOENT")) throw path.noDirectory(cause);
    throw path.lockFailed("opening lock", explain(path, cause), cause);
  }
  try {
    const id = path.lockStep("opening lock", () => path.sys.fstat(fd));
    const kind = kindOf(id);
    if (kind !== "regular file") throw path.lockFailed("opening lock", `not a regular file (${kind})`);
    return { fd, id };
  } catch (error) {
    attempt(() => path.sys.close(fd));
    throw error;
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
