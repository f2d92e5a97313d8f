import { Heir } from "./heir.js";
import type { Entry, Queue } from "./queue.js";
import { Ticket } from "./ticket.js";

/** A standby's place in the queue, through one ticket after another. Without a ticket it tries as if it were first. */
export class Place {
  readonly #queue: Queue;
  readonly #isHeir: boolean;
  #ticket: Ticket | undefined;
  /** The address of the present ticket. */
  #heir: Heir | undefined;
  /** The addresses of earlier tickets, kept while an offer waits there: its socket is live to everybody else. */
  #former: Heir[] = [];
  /** When to enter next, if there is no ticket. */
  #entering: "now" | "after a try" | "never";

  constructor(queue: Queue, { isHeir }: { isHeir: boolean }) {
    this.#isHeir = isHeir;
    this.#queue = queue;
    // With no queue, nobody is waiting, so the first try needs no ticket.
    this.#entering = queue.exists() ? "now" : "after a try";
  }

  get ticket(): Ticket | undefined {
    return this.#ticket;
  }

  /** Returns the addresses at which an offer waits. */
  offers(): Heir[] {
    const spent = this.#former.filter((heir) => !heir.hasOffer());
    for (const heir of spent) heir.close();
    this.#former = this.#former.filter((heir) => !spent.includes(heir));
    return this.#heir?.hasOffer() ? [...this.#former, this.#heir] : this.#former;
  }

  /** Enters ahead of every standby. */
  goFirst(): void {
    this.#entering = "now";
    this.#enter("front");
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
    for (const heir of this.#former.splice(0)) heir.close();
  }

  #enter(where: "back" | "front" = "back"): void {
    if (this.#ticket || this.#entering !== "now") return;
    this.#ticket = Ticket.enter(this.#queue, where);
    if (!this.#ticket) this.#entering = "after a try";
    else if (this.#isHeir) this.#heir = Heir.listen(this.#queue, this.#ticket.entry);
  }

  #drop(): void {
    this.#ticket?.leave();
    this.#ticket = undefined;
    if (this.#heir) this.#former.push(this.#heir);
    this.#heir = undefined;
  }
}
