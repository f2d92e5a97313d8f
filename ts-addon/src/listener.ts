import type { Server } from "node:net";
import type { Listener } from "./api.js";
import { type Bound, removeClosed, removeOpen } from "./bind.js";
import type { SocketPath } from "./path.js";
import { listen } from "./server.js";

/** What a listener needs from its lock. */
export interface Tenancy {
  readonly path: SocketPath;
  /** Called once, when the socket is gone and its connections have ended. */
  end(): void;
}

export class SocketListener implements Listener {
  readonly replacedStale: boolean;
  readonly #tenancy: Tenancy;
  readonly #server: Server;
  #socket: Bound;
  /** Draining lasts from the socket's removal until the last connection ends. */
  #state: "open" | "draining" | "closed" = "open";
  /** Kept for the next call of close, since closing the server directly has nobody to tell. */
  readonly #failures: unknown[] = [];
  #onClosed = () => {};
  readonly #closed = new Promise<void>((resolve) => {
    this.#onClosed = resolve;
  });

  constructor(tenancy: Tenancy, server: Server, socket: Bound, replacedStale: boolean) {
    this.#tenancy = tenancy;
    this.#server = server;
    this.#socket = socket;
    this.replacedStale = replacedStale;
  }

  async start(): Promise<void> {
    const listening = listen(this.#tenancy.path, this.#server, this.#socket);
    // Ahead of the caller's own handlers, so that they find the path free.
    this.#server.prependListener("close", this.#serverClosed);
    try {
      await listening;
    } catch (error) {
      this.#finish();
      throw error;
    }
  }

  async close(): Promise<void> {
    if (this.#state === "open") {
      const listening = this.#server.listening;
      this.#stop(listening ? removeOpen : removeClosed);
      if (listening) this.#server.close();
    }
    await this.#closed;
    const failures = this.#failures.splice(0);
    if (failures.length > 0) throw failures[0];
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  readonly #serverClosed = (): void => {
    if (this.#state === "open") {
      // The event can be left over from the server's previous use.
      if (this.#server.listening) return;
      this.#stop(removeClosed);
    }
    this.#finish();
  };

  #stop(remove: typeof removeOpen): void {
    this.#state = "draining";
    this.#keepFailure(() => remove(this.#tenancy.path, this.#socket));
  }

  #finish(): void {
    if (this.#state === "closed") return;
    this.#state = "closed";
    this.#server.off("close", this.#serverClosed);
    this.#keepFailure(() => this.#tenancy.end());
    this.#onClosed();
  }

  #keepFailure(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#failures.push(error);
    }
  }
}
