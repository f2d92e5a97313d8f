import type { Entry, Queue } from "./queue.js";
import { Ticket } from "./ticket.js";

/** A standby's place in the queue, through one ticket after another. Without a ticket it tries as if it were first. */
export class Place {
  readonly #queue: Queue;
  #ticket: Ticket | undefined;
  /** When to enter next, if there is no ticket. */
  #entering: "now" | "after a try" | "never";

  constructor(queue: Queue) {
    this.#queue = queue;
    // With no queue, nobody is waiting, so the first try needs no ticket.
    this.#entering = queue.exists() ? "now" : "after a try";
  }

  get ticket(): Ticket | undefined {
    return this.#ticket;
  }

  /** Returns the entry to wait out, or undefined if it is time to try. */
  blocker(): Entry | undefined {
    // A ticket that was removed as hung is replaced by one at the back.
    if (this.#ticket && !this.#ticket.renew()) this.#drop();
    this.#enter();
    try {
      return this.#ticket?.blocker();
    } catch {
      this.#drop(); // a failed scan tells nothing of who is ahead
      return undefined;
    }
  }

  /** Enters after a refused try, and before the sleep, so that whoever calls next queues behind us. */
  refused(): void {
    if (this.#entering !== "never") this.#entering = "now";
    this.#enter();
  }

  /** Leaves for good. */
  leave(): void {
    this.#entering = "never";
    this.#drop();
  }

  #enter(): void {
    if (this.#ticket || this.#entering !== "now") return;
    this.#ticket = Ticket.enter(this.#queue);
    if (!this.#ticket) this.#entering = "after a try";
  }

  #drop(): void {
    this.#ticket?.leave();
    this.#ticket = undefined;
  }
}
