import { hasCode, SolosockError } from "./errors.js";
import { inspectSocket, peekRecord } from "./inspect.js";
import { Contender, type LockFile } from "./lockfile.js";
import { asHolder, ownerOf } from "./owner.js";
import { Pacer } from "./pacer.js";
import type { SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { heartbeatMs, Ticket } from "./ticket.js";

/** Goes on from the lock to what the standby wants, and releases the lock on failure. */
type Take<T> = (file: LockFile) => T | Promise<T>;

/** The first waiter's longest sleep, which bounds a takeover. */
const firstCapMs = 60;
/** With jitter this is still a heartbeat or more, so the others wake only for that. */
const otherCapMs = 2 * heartbeatMs;
/** About the least that a handover takes. */
const handoverMs = 2;

export async function wait<T>(path: SocketPath, signal: AbortSignal | undefined, take: Take<T>): Promise<T> {
  signal?.throwIfAborted();
  const waiter = new Waiter(path, signal);
  try {
    while (!signal?.aborted) {
      const first = waiter.queueUp();
      const file = first && waiter.tryLock();
      try {
        if (file) return await take(file);
      } catch (error) {
        if (!hasCode(error, "live")) throw error;
        waiter.metLive(error as SolosockError);
      }
      if (!signal?.aborted) await waiter.sleep(first);
    }
    throw waiter.giveUp(signal.reason);
  } finally {
    waiter.leave();
  }
}

class Waiter {
  readonly #path: SocketPath;
  readonly #queue: Queue;
  readonly #pacer: Pacer;
  readonly #contender: Contender;
  readonly #start = performance.now();
  #opened = this.#start;
  #ticket: Ticket | undefined;
  #place = 0;
  #attempts = 0;
  /** A held lock is met many times a second, and worded only if the wait ends on it. */
  #refusal: "locked" | SolosockError | undefined;

  constructor(path: SocketPath, signal: AbortSignal | undefined) {
    this.#path = path;
    this.#queue = new Queue(path);
    this.#pacer = new Pacer(signal, { keepsAlive: true });
    this.#contender = new Contender(path);
  }

  /** Makes sure of a place in the queue, and says whether it is our turn. */
  queueUp(): boolean {
    // With no queue, nobody is waiting and the path may well be free.
    if (!this.#ticket && this.#attempts === 0 && !this.#queue.exists()) return true;
    if (!this.#ticket?.renew()) {
      this.#ticket?.leave();
      this.#ticket = Ticket.enter(this.#queue);
    }
    return this.#ticket?.isFirst() ?? true;
  }

  tryLock(): LockFile | undefined {
    this.#attempts++;
    if (performance.now() - this.#opened > heartbeatMs) {
      // The file that it has open may no longer be the one at the lock path.
      this.#contender.close();
      this.#opened = performance.now();
    }
    const file = this.#contender.try();
    if (!file) this.#refusal = "locked";
    return file;
  }

  metLive(refusal: SolosockError): void {
    // A killed holder's socket outlasts its lock only by an instant.
    if (this.#refusal === "locked") this.#pacer.reset();
    this.#refusal = refusal;
  }

  sleep(first: boolean): Promise<void> {
    // Before the first sleep, so that whoever calls next queues behind us.
    if (this.#attempts === 1) this.#ticket ??= Ticket.enter(this.#queue);
    // While the queue moves, look again about when our turn could come.
    const place = this.#ticket?.place() ?? 0;
    if (place < this.#place) this.#pacer.reset(1 + place * handoverMs);
    this.#place = place;
    const delay = this.#pacer.backOff(first ? firstCapMs : otherCapMs);
    return this.#pacer.sleep(Math.min(delay, this.#ticket?.untilHeartbeat() ?? delay));
  }

  giveUp(cause: unknown): SolosockError {
    const { given } = this.#path;
    const last = this.#refusal === "locked" ? this.#contender.refusal() : (this.#refusal ?? presumeRefusal(this.#path));
    const seconds = ((performance.now() - this.#start) / 1000).toFixed(1);
    const standing = `attempts: ${this.#attempts}, waiters ahead: ${this.#ticket?.countAhead() ?? 0}`;
    const message = `gave up waiting for ${given} after ${seconds}s (${standing}): ${last.message}`;
    return new SolosockError(last.code, given, message, { owner: last.owner, cause });
  }

  leave(): void {
    this.#pacer.close();
    this.#contender.close();
    this.#ticket?.leave();
  }
}

/** Stands in for the try that a waiter at the back never made. */
function presumeRefusal(path: SocketPath): SolosockError {
  const record = peekRecord(path);
  const holder = asHolder(record && ownerOf(record));
  return !holder && inspectSocket(path) === "live" ? path.live() : path.locked(holder);
}
