// A listener's life: serving, guarding, draining and closing.

import type { Server } from "node:net";
import type { DrainableListener, GuardOptions } from "./api.js";
import { Backoff } from "./backoff.js";
import { type Socket, unlinkSocket } from "./bind.js";
import { serveQueue } from "./drain.js";
import { attempt, type SolosockError } from "./errors.js";
import { check, pause, repair } from "./guard.js";
import { handOverOrUnlink, type Spare } from "./handover.js";
import type { LockFile } from "./lockfile.js";
import { validateOnError, validateSignal } from "./options.js";
import { type Retired, rebind } from "./rebind.js";
import { inService, interceptClose, listen, stopAccepting } from "./server.js";

/** What a listener tells the lock that it is under. */
export interface Keeper {
  /** Takes a socket that has been offered to an heir. Without this, the listener closes it. */
  keep?(spare: Spare): void;
  closed(): void;
}

export class SocketListener implements DrainableListener {
  readonly replacedStale: boolean;
  readonly inherited: boolean;
  guardFailure: SolosockError | undefined;
  readonly #file: LockFile;
  readonly #server: Server;
  readonly #keeper: Keeper;
  #socket: Socket;
  /** `closing` lasts from the socket's close until the server's connections have ended. */
  #state: "open" | "draining" | "closing" | "closed" = "open";
  #offered = false;
  #drained: Promise<void> | undefined;
  /** Whether a drained server has emitted "close" already. */
  #serverIsIdle = false;
  /** Kept for the next call of close, since a direct server.close() cannot report them. */
  readonly #failures: unknown[] = [];
  readonly #guards = new Set<Backoff>();
  readonly #retired: Retired = new Set();
  #restoreClose = () => {};
  #resolveClosed = () => {};
  readonly #closed = new Promise<void>((resolve) => {
    this.#resolveClosed = resolve;
  });

  constructor(file: LockFile, server: Server, socket: Socket, replacedStale: boolean, keeper: Keeper) {
    this.#file = file;
    this.#server = server;
    this.#socket = socket;
    this.replacedStale = replacedStale;
    this.inherited = socket.inherited;
    this.#keeper = keeper;
  }

  /** Closes in two halves, with the server's connections ending between them. */
  async close(): Promise<void> {
    this.#closeSocket(() => (this.#server.listening || this.#drained) && this.#server.close());
    await this.#closed;
    this.#reportFailure();
  }

  async drain(): Promise<void> {
    if (this.#state === "open") this.#drained = this.#drain();
    await this.#drained;
    this.#reportFailure();
  }

  async #drain(): Promise<void> {
    this.#leavePath();
    if (!this.#offered) await serveQueue(this.#file.path.sys, this.#server, this.#socket, this.#retired);
    if (this.#state === "draining") stopAccepting(this.#server);
  }

  /** Hands the socket over or removes its file, while our own descriptor still keeps it open. */
  #leavePath(): void {
    if (this.#state !== "open") return;
    this.#state = "draining";
    this.#keepFailure(() => {
      this.#offered = handOverOrUnlink(this.#file, this.#socket);
    });
    for (const backoff of this.#guards) backoff.wake();
  }

  /** The first half. It is synchronous, so the server accepts nobody after an offer. */
  #closeSocket(closeServer?: () => void): void {
    this.#leavePath();
    if (this.#state !== "draining") return;
    this.#state = "closing";
    const { path } = this.#file;
    try {
      closeServer?.();
    } finally {
      if (this.#offered && this.#keeper.keep) this.#keeper.keep(this.#socket);
      else this.#keepFailure(() => path.step("closing socket", () => path.sys.close(this.#socket.fd)));
      for (const close of this.#retired) close();
      if (this.#serverIsIdle) this.#finish();
    }
  }

  /** The second half: gives the server back, and tells the keeper, which may release the lock. */
  #finish(): void {
    this.#closeSocket();
    if (this.#state === "closed") return;
    this.#state = "closed";
    this.#restoreClose();
    inService.delete(this.#server);
    this.#server.off("close", this.#serverClosed);
    this.#keepFailure(() => this.#keeper.closed());
    this.#resolveClosed();
  }

  /** Makes the server listen on the socket. A failure closes the listener. */
  async start(): Promise<this> {
    const server = this.#server;
    inService.add(server);
    const listening = listen(this.#file.path, server, this.#socket);
    this.#restoreClose = interceptClose(server, (close, callback) => {
      if (this.#state === "closing" || this.#state === "closed") return close(callback);
      if (!this.#drained || server.listening) return this.#closeSocket(() => close(callback));
      // After a drain, Node would tell the callback that the server is not running.
      if (typeof callback === "function") this.#closed.then(() => callback());
      this.#closeSocket(close);
    });
    // Ahead of the caller's own handlers, so that they find the path free.
    server.prependListener("close", this.#serverClosed);
    try {
      await listening;
      return this;
    } catch (error) {
      if (this.#state === "open") {
        this.#state = "draining"; // a socket that could not listen is offered to nobody
        attempt(() => unlinkSocket(this.#file.path, this.#socket));
      }
      this.#finish();
      throw error;
    }
  }

  async guard(options?: GuardOptions): Promise<void> {
    const signal = validateSignal(this.#file.path, options);
    const onError = validateOnError(this.#file.path, options);
    // The server decides whether the process lives, and it may have been unref'd.
    const backoff = new Backoff(signal, { keepsAlive: false });
    this.#guards.add(backoff);
    try {
      while (this.#state === "open" && this.#server.listening) {
        signal?.throwIfAborted();
        const setback = check(() => this.#repair());
        // A starter holds the lock for a moment before its probe refuses, which is no failure.
        this.guardFailure = setback?.code === "locked" ? undefined : setback;
        // Begin the sleep first, so that an onError that aborts or closes cuts it short.
        const paused = pause(backoff, setback);
        if (this.guardFailure) onError?.(this.guardFailure);
        await paused;
      }
    } finally {
      this.#guards.delete(backoff);
      backoff.close();
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #repair(): void {
    const fresh = repair(this.#file, this.#socket);
    if (!fresh) return;
    rebind(this.#file.path, this.#server, this.#socket, fresh, this.#retired);
    this.#socket = fresh;
  }

  readonly #serverClosed = (): void => {
    // A server that still listens is emitting an event left over from its previous use.
    if (this.#server.listening && this.#state !== "closing") return;
    if (this.#state === "draining") this.#serverIsIdle = true;
    else this.#finish();
  };

  #reportFailure(): void {
    const failures = this.#failures.splice(0);
    if (failures.length > 0) throw failures[0];
  }

  #keepFailure(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#failures.push(error);
    }
  }
}
