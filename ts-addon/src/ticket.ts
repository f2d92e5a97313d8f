import { randomBytes } from "node:crypto";
import { attempt, hasCode } from "./errors.js";
import type { Entry, Queue } from "./queue.js";

export const heartbeatMs = 500;
// A heartbeat may come this early, so that a timer that fires early does not cost a second wake-up.
const heartbeatSlackMs = 50;
const maxOrder = 999_999_999_999_999;
// Entering starts over only if another waiter removes our doorway or the directory at just that moment.
const enterRounds = 100;

/**
 * A waiter's place in a queue: a file that it keeps locked, to show that it is alive, and
 * touched, to show that it is not hung.
 */
export class Ticket {
  readonly #queue: Queue;
  readonly #fd: number;
  #entry: Entry;
  #touched = 0;
  /** The doorways seen on entering. Their owners may yet take earlier tickets. */
  #doorways: Entry[] = [];
  /** The earlier tickets at the last scan, in order. Undefined until the doorways have cleared. */
  #ahead: Entry[] | undefined;

  /** Takes a ticket at the back or, to replace the holder, at the front. Returns undefined if no queue can be had. */
  static enter(queue: Queue, where: "back" | "front" = "back"): Ticket | undefined {
    for (let round = 0; round < enterRounds && queue.make(); round++) {
      let ticket: Ticket | undefined;
      try {
        if (!queue.sys.lstatExisting(queue.dir).isDirectory()) return undefined;
        ticket = new Ticket(queue);
        if (ticket.#draw(where)) return ticket;
        ticket.leave();
      } catch (error) {
        if (ticket) ticket.leave();
        else queue.tidy();
        if (!hasCode(error, "ENOENT")) return undefined;
      }
    }
    return undefined;
  }

  private constructor(queue: Queue) {
    const token = randomBytes(16).toString("hex");
    this.#queue = queue;
    this.#entry = { file: `${queue.dir}/c.${token}`, doorway: true, order: 0, pid: 0, token };
    this.#fd = queue.sys.open(this.#entry.file, "create-new");
  }

  /**
   * Turns the doorway into a ticket, unless somebody is testing it. While this chooses an
   * order, the doorway tells later waiters that a ticket ahead of theirs may be about to appear.
   */
  #draw(where: "back" | "front"): boolean {
    const queue = this.#queue;
    if (!queue.sys.flock(this.#fd, "exclusive")) return false;
    const order = where === "front" ? 0 : this.#highestOrder() + 1;
    if (order > maxOrder) throw new RangeError("no order is left");
    const { token } = this.#entry;
    const file = `${queue.dir}/t.${order}-${process.pid}-${token}`;
    this.#touch(); // or a slow start would make the ticket look hung from birth
    queue.sys.rename(this.#entry.file, file);
    this.#entry = { file, doorway: false, order, pid: process.pid, token };
    this.#doorways = queue.scan().filter((entry) => entry.doorway);
    return true;
  }

  #highestOrder(): number {
    const lastFirst = this.#queue.scan().sort((a, b) => b.order - a.order);
    return lastFirst.find((entry) => this.#queue.stat(entry))?.order ?? 0;
  }

  get entry(): Entry {
    return this.#entry;
  }

  #touch(): void {
    attempt(() => this.#queue.sys.touch(this.#fd));
    this.#touched = performance.now();
  }

  untilHeartbeat(): number {
    return this.#touched + heartbeatMs - performance.now();
  }

  /** Keeps the ticket from looking hung, and returns false if it was removed for that. */
  renew(): boolean {
    if (this.untilHeartbeat() < heartbeatSlackMs) this.#touch();
    return !this.#queue.lacks(this.#entry);
  }

  /**
   * Returns the nearest live entry ahead, or undefined if it is our turn. It scans when that one
   * goes, and at each turn since a replacement can go ahead. It throws if the scan fails.
   */
  blocker(): Entry | undefined {
    const isLive = (entry: Entry) => this.#queue.test(entry, { sweep: true });
    if (this.#ahead) {
      const nearest = this.#ahead.at(-1);
      if (nearest && isLive(nearest)) return nearest;
    } else {
      this.#doorways = this.#doorways.filter(isLive);
      if (this.#doorways.length > 0) return this.#doorways[0];
    }
    const earlier = this.#queue.ahead(this.#entry);
    this.#ahead = earlier.slice(0, earlier.findLastIndex(isLive) + 1);
    return this.#ahead.at(-1);
  }

  aheadAtLastScan(): number {
    return this.#ahead?.length ?? 0;
  }

  countAhead(): number {
    return this.#queue.count(this.#entry);
  }

  /** Unlinks before it closes, so that nobody finds an unlocked ticket. */
  leave(): void {
    this.#queue.remove(this.#entry);
    attempt(() => this.#queue.sys.close(this.#fd));
    this.#queue.tidy();
  }
}
