// Opening and closing.

import type { Server } from "node:net";
import type { GuardOptions, Listener, ListenOptions } from "./api.js";
import { Backoff } from "./backoff.js";
import { type Access, bind, type Socket, unlinkSocket } from "./bind.js";
import { attempt, type SolosockError } from "./errors.js";
import { check, pause, repair } from "./guard.js";
import { type LockFile, lock, record, release } from "./lockfile.js";
import { validate, validateOnError, validateSignal } from "./options.js";
import type { SocketPath } from "./path.js";
import { type Retired, rebind } from "./rebind.js";
import { inService, interceptClose, listen } from "./server.js";
import { probe } from "./stale.js";

/** Makes `server` the only listener on the path. Closing the listener releases the lock. */
export async function open(path: SocketPath, server: Server, options?: ListenOptions): Promise<Listener> {
  const access = validate(path, server, options);
  const file = lock(path);
  record(file);
  try {
    const replacedStale = probe(path);
    const socket = bind(path, access);
    return await new SocketListener(file, server, socket, replacedStale, () => release(file)).start();
  } catch (error) {
    attempt(() => release(file));
    throw error;
  }
}

/** The last two steps of {@link open}, for a caller that has the lock already. Start the result. */
export function openUnder(file: LockFile, server: Server, access: Access, afterClose: () => void): SocketListener {
  const replacedStale = probe(file.path);
  return new SocketListener(file, server, bind(file.path, access), replacedStale, afterClose);
}

export class SocketListener implements Listener {
  readonly replacedStale: boolean;
  guardFailure: SolosockError | undefined;
  readonly #file: LockFile;
  readonly #server: Server;
  readonly #afterClose: () => void;
  #socket: Socket;
  #state: "open" | "draining" | "closed" = "open";
  /** Kept for the next call of close, since a direct server.close() cannot report them. */
  readonly #failures: unknown[] = [];
  readonly #guards = new Set<Backoff>();
  readonly #retired: Retired = new Set();
  #restoreClose = () => {};
  #resolveClosed = () => {};
  readonly #closed = new Promise<void>((resolve) => {
    this.#resolveClosed = resolve;
  });

  constructor(file: LockFile, server: Server, socket: Socket, replacedStale: boolean, afterClose: () => void) {
    this.#file = file;
    this.#server = server;
    this.#socket = socket;
    this.replacedStale = replacedStale;
    this.#afterClose = afterClose;
  }

  /** Closes in two halves, with the server's connections draining between them. */
  async close(): Promise<void> {
    if (this.#state === "open") this.#closeSocket(() => this.#server.listening && this.#server.close());
    await this.#closed;
    const failures = this.#failures.splice(0);
    if (failures.length > 0) throw failures[0];
  }

  /** The first half: removes the socket's file, and then closes the socket. */
  #closeSocket(closeServer?: () => void): void {
    this.#state = "draining";
    const { path } = this.#file;
    this.#keepFailure(() => unlinkSocket(path, this.#socket));
    try {
      closeServer?.();
    } finally {
      this.#keepFailure(() => path.step("closing socket", () => path.sys.close(this.#socket.fd)));
      for (const close of this.#retired) close();
      for (const backoff of this.#guards) backoff.wake();
    }
  }

  /** The second half: gives the server back, and runs `afterClose`, which may release the lock. */
  #finish(): void {
    if (this.#state === "closed") return;
    if (this.#state === "open") this.#closeSocket();
    this.#state = "closed";
    this.#restoreClose();
    inService.delete(this.#server);
    this.#server.off("close", this.#serverClosed);
    this.#keepFailure(this.#afterClose);
    this.#resolveClosed();
  }

  /** Makes the server listen on the socket. A failure closes the listener. */
  async start(): Promise<this> {
    const server = this.#server;
    inService.add(server);
    const listening = listen(this.#file.path, server, this.#socket);
    this.#restoreClose = interceptClose(server, (close) =>
      this.#state === "open" ? this.#closeSocket(close) : close(),
    );
    // Ahead of the caller's own handlers, so that they find the path free.
    server.prependListener("close", this.#serverClosed);
    try {
      await listening;
      return this;
    } catch (error) {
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
    if (this.#state !== "open" || !this.#server.listening) this.#finish();
  };

  #keepFailure(step: () => void): void {
    try {
      step();
    } catch (error) {
      this.#failures.push(error);
    }
  }
}
