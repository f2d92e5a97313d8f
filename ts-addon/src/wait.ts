import { hasCode, SolosockError } from "./errors.js";
import { inspectSocket, peekRecord } from "./inspect.js";
import { Busy, type LockFile, tryAcquire } from "./lockfile.js";
import { asHolder, ownerOf } from "./owner.js";
import { Pacer } from "./pacer.js";
import type { SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { heartbeatMs, Ticket } from "./ticket.js";

/** Goes on from the lock to what the standby wants, and releases the lock on failure. */
type Take<T> = (file: LockFile) => T | Promise<T>;

/** The first waiter's longest sleep, which bounds a takeover. */
const firstCapMs = 50;
/** With jitter this is still a heartbeat or more, so the others wake only for that. */
const otherCapMs = 2 * heartbeatMs;
/** About the least that a handover takes. */
const handoverMs = 2;

export async function wait<T>(path: SocketPath, signal: AbortSignal | undefined, take: Take<T>): Promise<T> {
  signal?.throwIfAborted();
  const start = performance.now();
  const queue = new Queue(path);
  const pacer = new Pacer(signal, { keepsAlive: true });
  // With no queue, nobody is waiting and the path may well be free.
  let ticket = queue.exists() ? Ticket.enter(queue) : undefined;
  let place = 0;
  let attempts = 0;
  let refusal: Busy | SolosockError | undefined;
  try {
    do {
      if (ticket ? !ticket.renew() : attempts > 0) {
        ticket?.leave();
        ticket = Ticket.enter(queue);
      }
      const first = ticket?.isFirst() ?? true;
      if (first) {
        attempts++;
        const file = tryAcquire(path);
        if (file instanceof Busy) refusal = file;
        else {
          try {
            return await take(file);
          } catch (error) {
            if (!hasCode(error, "live")) throw error;
            // A killed holder's socket outlasts its lock only by an instant.
            if (refusal instanceof Busy) pacer.reset();
            refusal = error as SolosockError;
          }
        }
        // At once, so that whoever calls next queues behind us.
        if (attempts === 1) ticket ??= Ticket.enter(queue);
      }
      // While the queue moves, look again about when our turn could come.
      const before = place;
      place = ticket?.place() ?? 0;
      if (place < before) pacer.reset(1 + place * handoverMs);
      if (signal?.aborted) break;
      const delay = pacer.backOff(first ? firstCapMs : otherCapMs);
      await pacer.sleep(Math.min(delay, ticket?.untilHeartbeat() ?? delay));
    } while (!signal?.aborted);

    const last = refusal instanceof Busy ? refusal.refusal(path) : (refusal ?? presumeRefusal(path));
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    const standing = `attempts: ${attempts}, waiters ahead: ${ticket?.countAhead() ?? 0}`;
    const message = `gave up waiting for ${path.given} after ${seconds}s (${standing}): ${last.message}`;
    throw new SolosockError(last.code, path.given, message, { owner: last.owner, cause: signal?.reason });
  } finally {
    pacer.close();
    ticket?.leave();
  }
}

/** Stands in for the try that a waiter at the back never made. */
function presumeRefusal(path: SocketPath): SolosockError {
  const record = peekRecord(path);
  const holder = asHolder(record && ownerOf(record));
  return !holder && inspectSocket(path) === "live" ? path.live() : path.locked(holder);
}
