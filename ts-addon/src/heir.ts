import { chmodSync } from "node:fs";
import { attempt } from "./errors.js";
import type { Entry, Queue } from "./queue.js";

/** A waiter's address in the queue, where a closing holder leaves its socket. */
export class Heir {
  readonly #queue: Queue;
  readonly #fd: number;

  /** Returns undefined if the address cannot be had. The waiter then takes over with no handover. */
  static listen(queue: Queue, ticket: Entry): Heir | undefined {
    const { sys } = queue;
    const address = queue.address(ticket);
    const fd = address && attempt(() => sys.socket());
    if (!address || typeof fd !== "number") return undefined;
    try {
      sys.bind(fd, address);
      chmodSync(address, 0o600);
      sys.listen(fd);
      return new Heir(queue, fd);
    } catch {
      attempt(() => sys.close(fd)); // the file goes with the ticket
      return undefined;
    }
  }

  private constructor(queue: Queue, fd: number) {
    this.#queue = queue;
    this.#fd = fd;
  }

  /** Whether a connection waits. Its message stays unread, which keeps the socket in it open. */
  hasOffer(): boolean {
    return this.#queue.sys.hasQueued(this.#fd);
  }

  /** Returns the next waiting connection, which the caller closes. */
  accept(): number | undefined {
    return attempt(() => this.#queue.sys.accept(this.#fd));
  }

  close(): void {
    attempt(() => this.#queue.sys.close(this.#fd));
  }
}
