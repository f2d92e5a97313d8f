// A standby's loop: keep a place in the queue, and try for the path when it is first.

import { constants } from "node:os";
import type { Outdated } from "./api.js";
import { Backoff, pollLimitMs, secondsSince } from "./backoff.js";
import { attempt, hasCode, SolosockError } from "./errors.js";
import { inherit, type Spare } from "./handover.js";
import type { Holder } from "./holder.js";
import { inspectSocket, peekRecord } from "./inspect.js";
import { Locker, type LockFile, record, release } from "./lockfile.js";
import { holderOf, ownRecord } from "./owner.js";
import type { SocketPath } from "./path.js";
import { Place } from "./place.js";
import { hungAfterMs, Queue } from "./queue.js";
import { formatRecord } from "./record.js";
import { currentServer, findOutdated } from "./replace.js";
import { find } from "./stop.js";
import { heartbeatMs } from "./ticket.js";
import { Watcher } from "./watcher.js";

/** What a standby asks for. */
export interface Request {
  readonly signal: AbortSignal | undefined;
  /** Whether a closing holder may leave its socket to this standby. */
  readonly isHeir: boolean;
  readonly replace: boolean | Outdated;
  readonly version: string;
}

/**
 * Turns the lock into what the standby waits for. If it throws `live`, the wait goes on.
 * `inherit` gives the last holder's socket, if that left one, for the caller to keep or close.
 */
type Take<T> = (file: LockFile, inherit: () => Spare | undefined) => T | Promise<T>;

export async function wait<T>(path: SocketPath, request: Request, take: Take<T>): Promise<T> {
  const { signal, replace } = request;
  signal?.throwIfAborted();
  const start = performance.now();
  const outdated = typeof replace === "function" ? replace : undefined;
  const holder = replace ? await (outdated ? findOutdated(path, signal, outdated) : find(path, signal)) : undefined;
  const waiter = new Waiter(path, request);
  try {
    // A wait that has ended must not stop the holder, since nobody would take its place.
    if (signal?.aborted) holder?.close();
    else if (holder) waiter.replace(holder);
    do {
      if (outdated) waiter.yieldToCurrent(outdated);
      const taken = waiter.try(take);
      // Not awaited, so that the address is gone before a new listener could close and offer to it.
      if (taken) return taken;
      if (!signal?.aborted) await waiter.sleep();
    } while (!signal?.aborted);
    throw waiter.giveUp(start, signal.reason);
  } finally {
    waiter.leave();
  }
}

class Waiter {
  readonly #path: SocketPath;
  readonly #queue: Queue;
  readonly #place: Place;
  readonly #backoff: Backoff;
  readonly #locker: Locker;
  /** Undefined with a predicate: each reading of the record closes the lock file, which would wake us. */
  #watcher: Watcher | undefined;
  readonly #version: string;
  #attempts = 0;
  /** How the last try ended. The error for `locked` is built only on giving up, since that reads the record. */
  #refusal: "locked" | SolosockError | undefined;
  /** What was in the way at the last look: a file in the queue, or a refusal's code. */
  #blocker: string | undefined;
  /** Since when every try has found the disk full, with no queue there before or after. */
  #fullSince: number | undefined;
  /** When the last try began. */
  #began = 0;
  /** Whether there was a queue then. */
  #hadQueue = false;
  /** Whether an offer was waiting at the last look. */
  #offered = false;

  constructor(path: SocketPath, { signal, isHeir, replace, version }: Request) {
    this.#path = path;
    this.#version = version;
    this.#queue = new Queue(path);
    this.#place = new Place(this.#queue, { isHeir });
    this.#backoff = new Backoff(signal, { keepsAlive: true });
    this.#locker = new Locker(path);
    this.#watcher = typeof replace === "function" ? undefined : new Watcher(path, this.#lockClosed);
    formatRecord(ownRecord(version)); // the first call is too slow to leave to the takeover
  }

  /** The event comes just before the lock is free, so the next try may fail, and the one after must be soon. */
  readonly #lockClosed = (): void => {
    this.#backoff.reset();
    this.#backoff.wake();
  };

  /** Becomes the heir, and only then asks the holder to end. */
  replace(holder: Holder): void {
    try {
      this.#place.goFirst();
      holder.signal("SIGTERM");
    } finally {
      holder.close();
    }
  }

  /** Ends the wait if a holder serves that is not outdated, unless that is handing its socket to us. */
  yieldToCurrent(outdated: Outdated): void {
    const owner = currentServer(this.#path, outdated);
    if (owner && this.#place.offers().length === 0) throw this.#path.locked(owner);
  }

  /** Returns what `take` makes of the lock, or undefined if the wait goes on. */
  try<T>(take: Take<T>): Promise<T> | undefined {
    let held: LockFile | undefined;
    try {
      const file = this.#tryLock();
      if (!file) return undefined;
      held = file;
      record(file, this.#version);
      const taken = take(file, () => this.#inherit(file));
      file.watcher = this.#watcher;
      this.#watcher?.watch(undefined);
      this.#watcher = undefined;
      return Promise.resolve(taken);
    } catch (error) {
      attempt(() => held && release(held));
      if (this.#outlasts(error)) return undefined;
      throw error;
    }
  }

  #inherit(file: LockFile): Spare | undefined {
    for (const heir of this.#place.offers()) {
      const spare = inherit(file, heir);
      if (spare) return spare;
    }
    return undefined;
  }

  /** Returns the locked file, or undefined if a waiter is ahead or the lock is held. */
  #tryLock(): LockFile | undefined {
    const ahead = this.#place.blocker();
    const offered = this.#place.offers().length > 0;
    if (offered && !this.#offered) this.#backoff.reset(); // the holder is closing
    this.#offered = offered;
    // With an offer it tries whatever its place, since everybody else would find the socket live.
    if (ahead && !offered) {
      this.#blockedBy(ahead.file);
      return undefined;
    }
    this.#attempts++;
    this.#began = performance.now();
    this.#hadQueue = this.#place.ticket !== undefined || this.#queue.exists();
    const file = this.#locker.try();
    if (!file) this.#inUse("locked");
    return file;
  }

  /** Takes note of a try's failure, and says whether the wait goes on. */
  #outlasts(error: unknown): boolean {
    if (!(error instanceof SolosockError)) return false;
    if (isDiskFull(error.cause)) return this.#makeRoom(error);
    if (hasCode(error, "live")) this.#inUse(error);
    return hasCode(error, "live");
  }

  #inUse(refusal: "locked" | SolosockError): void {
    this.#refusal = refusal;
    this.#fullSince = undefined;
    this.#blockedBy(refusal === "locked" ? refusal : refusal.code);
    this.#place.refused();
  }

  /**
   * The queue may have taken the room that the socket needs, so every waiter that meets a full
   * disk leaves it. Returns false once tries have failed for a while with no queue to blame: a
   * removed one keeps its inode while a waiter has it open, and that waiter may stall. The clock
   * decides, since a late event can cut any sleep short.
   */
  #makeRoom(refusal: SolosockError): boolean {
    this.#refusal = refusal;
    this.#fullSince = this.#hadQueue || this.#queue.exists() ? undefined : (this.#fullSince ?? performance.now());
    this.#place.leave();
    this.#queue.tidy(); // a dead waiter's ticket takes room too
    return this.#fullSince === undefined || this.#began - this.#fullSince < hungAfterMs;
  }

  /** Restarts the backoff for a new blocker, which often goes soon, as a killed holder's socket does. */
  #blockedBy(blocker: string): void {
    if (blocker !== this.#blocker) this.#backoff.reset();
    this.#blocker = blocker;
  }

  /** Sleeps until it is worth looking again, but never past its next heartbeat. */
  sleep(): Promise<void> {
    const { ticket } = this.#place;
    const ahead = ticket?.aheadAtLastScan() ?? 0;
    // Only the first in line watches, and only for the lock: a live socket ends with no event.
    const busy = this.#blocker === "locked" && ahead === 0 ? this.#locker.busy : undefined;
    if (this.#watcher?.watch(busy)) this.#backoff.reset(); // the holder may have gone just before
    if (this.#fullSince !== undefined) {
      // Standbys that tried more often would find each other's lock, and each start again.
      const fullFor = performance.now() - this.#fullSince;
      return this.#backoff.sleep(Math.min(Math.max(fullFor, pollLimitMs), heartbeatMs));
    }
    const delay = this.#backoff.next(this.#sleepLimit(ahead));
    return this.#backoff.sleep(Math.min(delay, ticket?.untilHeartbeat() ?? heartbeatMs));
  }

  #sleepLimit(ahead: number): number {
    if (this.#watcher?.watching) return 2 * heartbeatMs; // so that, jitter and all, only the heartbeat wakes us
    return this.#offered || ahead === 0 ? pollLimitMs : Math.min(heartbeatMs, pollLimitMs * ahead);
  }

  giveUp(start: number, cause: unknown): SolosockError {
    const { given } = this.#path;
    const last = this.#lastRefusal();
    const seconds = secondsSince(start);
    const standing = `attempts: ${this.#attempts}, waiters ahead: ${this.#place.ticket?.countAhead() ?? 0}`;
    const message = `gave up waiting for ${given} after ${seconds}s (${standing}): ${last.message}`;
    return new SolosockError(last.code, given, message, { owner: last.owner, cause });
  }

  #lastRefusal(): SolosockError {
    const path = this.#path;
    if (this.#refusal) return this.#refusal === "locked" ? this.#locker.refusal() : this.#refusal;
    // It never reached the front, so it reports what a try would probably have met.
    const holder = holderOf(peekRecord(path));
    return !holder && inspectSocket(path) === "live" ? path.live() : path.locked(holder);
  }

  leave(): void {
    this.#backoff.close();
    this.#locker.close();
    this.#place.leave();
    this.#watcher?.close();
  }
}

// By number, since Node's own calls have no name for EDQUOT.
function isDiskFull(cause: unknown): boolean {
  const { errno } = Object(cause) as NodeJS.ErrnoException;
  return errno === -constants.errno.ENOSPC || errno === -constants.errno.EDQUOT;
}
