import type { Server } from "node:net";
import type { AbortOptions, Listener } from "./api.js";
import { type Bound, remove } from "./bind.js";
import { guard, type Ward } from "./guard.js";
import { checkSignal } from "./options.js";
import { Pacer } from "./pacer.js";
import { type Retired, rebind } from "./rebind.js";
import { inService, interceptClose, listen } from "./server.js";

/** What a listener needs from its lock. */
export interface Tenancy extends Pick<Ward, "path" | "access" | "retakeLock"> {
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
  readonly #guards = new Set<Pacer>();
  readonly #retired: Retired = new Set();
  #restoreClose = () => {};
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
    const server = this.#server;
    inService.add(server);
    const listening = listen(this.#tenancy.path, server, this.#socket);
    this.#restoreClose = interceptClose(server, (close) => this.#stop(close));
    // Ahead of the caller's own handlers, so that they find the path free.
    server.prependListener("close", this.#serverClosed);
    try {
      await listening;
    } catch (error) {
      this.#finish();
      throw error;
    }
  }

  async close(): Promise<void> {
    if (this.#state === "open") this.#stop(() => this.#server.listening && this.#server.close());
    await this.#closed;
    const failures = this.#failures.splice(0);
    if (failures.length > 0) throw failures[0];
  }

  async guard(options?: AbortOptions): Promise<void> {
    const signal = checkSignal(this.#tenancy.path, options);
    const ward: Ward = {
      ...this.#tenancy,
      socket: () => (this.#state === "open" && this.#server.listening ? this.#socket : undefined),
      replace: (socket) => {
        rebind(ward.path, this.#server, this.#socket, socket, this.#retired);
        this.#socket = socket;
      },
    };
    // The server decides whether the process lives, and it may have been unref'd.
    const pacer = new Pacer(signal, { keepsAlive: false });
    this.#guards.add(pacer);
    try {
      await guard(ward, pacer, signal);
    } finally {
      this.#guards.delete(pacer);
      pacer.close();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  readonly #serverClosed = (): void => {
    // The event can be left over from the server's previous use.
    if (this.#state !== "open" || !this.#server.listening) this.#finish();
  };

  /** Runs the first three steps of closing, unless they have run. */
  #stop(closeServer?: () => void): void {
    if (this.#state !== "open") {
      closeServer?.();
      return;
    }
    this.#state = "draining";
    const { path } = this.#tenancy;
    this.#keepFailure(() => remove(path, this.#socket));
    try {
      closeServer?.();
    } finally {
      this.#keepFailure(() => path.step("closing socket", () => path.sys.close(this.#socket.fd)));
      for (const close of this.#retired) close();
      for (const pacer of this.#guards) pacer.wake();
    }
  }

  #finish(): void {
    if (this.#state === "closed") return;
    this.#stop();
    this.#state = "closed";
    this.#restoreClose();
    inService.delete(this.#server);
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
