// The lock and record steps, and their undoing.

import { attempt, hasCode, type SolosockError } from "./errors.js";
import { describeUser, holderOf, ownRecord } from "./owner.js";
import type { SocketPath } from "./path.js";
import { formatRecord, readRecord, releasedRecord, writeRecord } from "./record.js";
import { type FileID, kindOf } from "./sys/files.js";

const lockRounds = 8;

/** An open PATH.lock. */
export interface LockFile {
  readonly path: SocketPath;
  readonly fd: number;
  readonly id: FileID;
  /** What the record says, kept so that a guard can write it again. */
  version?: string;
  released?: boolean;
  /** What watched for this lock. It is closed after the lock, since closing it sooner would delay the takeover. */
  watcher?: { close(): void } | undefined;
}

/** Takes the lock without waiting, or throws the refusal. */
export function lock(path: SocketPath): LockFile {
  const locker = new Locker(path);
  try {
    const file = locker.try();
    if (file) return file;
    throw locker.refusal();
  } finally {
    locker.close();
  }
}

/** Writes this process into the lock file, so that whoever is refused can name the holder. */
export function record(file: LockFile, version = file.version ?? ""): void {
  file.version = version;
  writeRecord(file.path.sys, file.fd, formatRecord(ownRecord(version)));
}

/**
 * Gives up the lock; a second call does nothing. The file stays, because removing it would let
 * one starter lock the old inode while another locks a new one.
 */
export function release(file: LockFile): void {
  if (file.released) return;
  file.released = true;
  try {
    unlockAndClose(file);
  } finally {
    file.watcher?.close();
  }
}

function unlockAndClose({ path, fd }: LockFile): void {
  writeRecord(path.sys, fd, releasedRecord);
  try {
    // After a bare close, a child between fork and exec would keep the lock held.
    path.lockStep("unlocking", () => path.sys.unlock(fd));
  } catch (error) {
    attempt(() => path.sys.close(fd));
    throw error;
  }
  path.lockStep("closing lock", () => path.sys.close(fd));
}

/** Whether PATH.lock still leads to this file. A lock on a deleted file excludes nobody. */
export function checkLock({ path, id }: LockFile): boolean {
  return path.lockStep("checking lock", () => path.sys.leadsTo(path.lockName, id));
}

/** Tries for the lock. It keeps a busy file open, so a waiter waits for that file's holder even if the file is deleted. */
export class Locker {
  readonly #path: SocketPath;
  #file: LockFile | undefined;

  constructor(path: SocketPath) {
    this.#path = path;
  }

  /** The file that is kept open, since its lock was held. */
  get busy(): LockFile | undefined {
    return this.#file;
  }

  /** Returns the file, locked and now the caller's, or undefined if somebody else has the lock. */
  try(): LockFile | undefined {
    const path = this.#path;
    for (let round = 0; round < lockRounds; round++) {
      this.#file ??= openLock(path, "create");
      const file = this.#file;
      if (!path.lockStep("locking", () => path.sys.flock(file.fd, "exclusive"))) return undefined;
      try {
        if (checkLock(file)) {
          this.#file = undefined;
          return file;
        }
      } finally {
        if (this.#file) attempt(() => path.sys.unlock(file.fd));
        this.close();
      }
    }
    throw path.lockFailed("checking lock", "it keeps being replaced");
  }

  /** Returns the error for a try that found the lock held, naming the holder if the record does. */
  refusal(): SolosockError {
    return this.#path.locked(this.#file && holderOf(readRecord(this.#path.sys, this.#file.fd)));
  }

  close(): void {
    const file = this.#file;
    this.#file = undefined;
    if (file) attempt(() => this.#path.sys.close(file.fd));
  }
}

export function openLock(path: SocketPath, how: "create" | "read"): LockFile {
  let fd: number;
  try {
    fd = path.sys.open(path.lockName, how);
  } catch (cause) {
    if (hasCode(cause, "ENOENT")) throw path.noDirectory(cause);
    throw path.lockFailed("opening lock", explain(path, cause), cause);
  }
  try {
    const id = path.lockStep("opening lock", () => path.sys.fstat(fd));
    const kind = kindOf(id);
    if (kind !== "regular file") throw path.lockFailed("opening lock", `not a regular file (${kind})`);
    return { path, fd, id };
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
    return `${sys.describe(cause)} (owned by ${describeUser(sys, info.uid)})`;
  }
  return sys.describe(cause);
}
