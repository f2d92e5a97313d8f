// A standby's loop: keep a place in the queue, and try for the path when it is first.

import { Backoff } from "./backoff.js";
import { attempt, hasCode, SolosockError } from "./errors.js";
import { inspectSocket, peekRecord } from "./inspect.js";
import { Locker, type LockFile, record, release } from "./lockfile.js";
import { holderOf } from "./owner.js";
import type { SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { heartbeatMs, Ticket } from "./ticket.js";

/** Turns the lock into what the standby waits for. If it throws `live`, the wait goes on. */
type Take<T> = (file: LockFile) => T | Promise<T>;

/** The longest sleep of the first in line, which bounds a takeover. */
const pollLimitMs = 50;

export async function wait<T>(path: SocketPath, signal: AbortSignal | undefined, take: Take<T>): Promise<T> {
  signal?.throwIfAborted();
  const waiter = new Waiter(path, signal);
  try {
    while (!signal?.aborted) {
      const file = waiter.tryLock();
      if (file) {
        try {
          record(file);
          return await take(file);
        } catch (error) {
          attempt(() => release(file));
          if (!hasCode(error, "live")) throw error;
          waiter.metLive();
        }
      }
      if (!signal?.aborted) await waiter.sleep();
    }
    throw waiter.giveUp(signal.reason);
  } finally {
    waiter.leave();
  }
}

class Waiter {
  readonly #path: SocketPath;
  readonly #queue: Queue;
  readonly #backoff: Backoff;
  readonly #locker: Locker;
  readonly #start = performance.now();
  #opened = this.#start;
  #ticket: Ticket | undefined;
  #attempts = 0;
  /** How the last try ended. The error is built only on giving up, since that reads the record. */
  #refusal: "locked" | "live" | undefined;
  /** What was in the way at the last look: a file in the queue, or a refusal. */
  #blocker: string | undefined;

  constructor(path: SocketPath, signal: AbortSignal | undefined) {
    this.#path = path;
    this.#queue = new Queue(path);
    this.#backoff = new Backoff(signal, { keepsAlive: true });
    this.#locker = new Locker(path);
  }

  /** Returns the locked file, or undefined if a waiter is ahead or the lock is held. */
  tryLock(): LockFile | undefined {
    // With no queue, nobody is waiting, so the first try needs no ticket.
    if ((this.#ticket || this.#attempts > 0 || this.#queue.exists()) && !this.#ticket?.renew()) {
      this.#ticket?.leave();
      this.#ticket = Ticket.enter(this.#queue);
    }
    const ahead = this.#ticket?.blocker();
    if (ahead) {
      this.#blockedBy(ahead.file);
      return undefined;
    }
    this.#attempts++;
    if (performance.now() - this.#opened > heartbeatMs) {
      // Open the lock file afresh, in case the busy one was deleted and the path is free.
      this.#locker.close();
      this.#opened = performance.now();
    }
    const file = this.#locker.try();
    if (!file) {
      this.#refusal = "locked";
      this.#blockedBy("locked");
    }
    return file;
  }

  metLive(): void {
    this.#refusal = "live";
    this.#blockedBy("live");
  }

  /** Restarts the backoff for a new blocker, which often goes soon, as a killed holder's socket does. */
  #blockedBy(blocker: string): void {
    if (blocker !== this.#blocker) this.#backoff.reset();
    this.#blocker = blocker;
  }

  /** Sleeps longer the further back it is, but never past its next heartbeat. */
  sleep(): Promise<void> {
    // Take a ticket before the first sleep, so that whoever calls next queues behind us.
    if (this.#attempts === 1) this.#ticket ??= Ticket.enter(this.#queue);
    const delay = this.#backoff.next(Math.min(heartbeatMs, pollLimitMs * (this.#ticket?.aheadAtLastScan() || 1)));
    return this.#backoff.sleep(Math.min(delay, this.#ticket?.untilHeartbeat() ?? delay));
  }

  giveUp(cause: unknown): SolosockError {
    const { given } = this.#path;
    const last = this.#lastRefusal();
    const seconds = ((performance.now() - this.#start) / 1000).toFixed(1);
    const standing = `attempts: ${this.#attempts}, waiters ahead: ${this.#ticket?.countAhead() ?? 0}`;
    const message = `gave up waiting for ${given} after ${seconds}s (${standing}): ${last.message}`;
    return new SolosockError(last.code, given, message, { owner: last.owner, cause });
  }

  #lastRefusal(): SolosockError {
    const path = this.#path;
    if (this.#refusal) return this.#refusal === "locked" ? this.#locker.refusal() : path.live();
    // It never reached the front, so it reports what a try would probably have met.
    const holder = holderOf(peekRecord(path));
    return !holder && inspectSocket(path) === "live" ? path.live() : path.locked(holder);
  }

  leave(): void {
    this.#backoff.close();
    this.#locker.close();
    this.#ticket?.leave();
  }
}
