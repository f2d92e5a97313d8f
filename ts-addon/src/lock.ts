import type { Server } from "node:net";
import type { Listener, ListenOptions, Lock } from "./api.js";
import { attempt } from "./errors.js";
import { openUnder, type SocketListener } from "./listener.js";
import { type LockFile, release } from "./lockfile.js";
import { validateAccess } from "./options.js";
import { validateServer } from "./server.js";
import { probe } from "./stale.js";

/** A lock that the caller holds, and that outlives its listeners. */
export class PathLock implements Lock {
  readonly #file: LockFile;
  #listener: SocketListener | undefined;
  #closing: Promise<void> | undefined;

  constructor(file: LockFile) {
    this.#file = file;
  }

  async listen(server: Server, options?: ListenOptions): Promise<Listener> {
    const { path } = this.#file;
    const access = validateAccess(path, options);
    this.#requireOpen();
    if (this.#listener) {
      throw path.refuse("invalid-option", `the lock on ${path.given} already has a listener; close that first`);
    }
    validateServer(path, server);
    this.#listener = openUnder(this.#file, server, access, () => {
      this.#listener = undefined;
    });
    return this.#listener.start();
  }

  clearStale(): boolean {
    this.#file.path.address(); // refuses a path that is too long for a socket
    this.#requireOpen();
    return probe(this.#file.path);
  }

  close(): Promise<void> {
    if (this.#closing) return this.#closing.catch(() => {});
    this.#closing = this.#close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #close(): Promise<void> {
    try {
      if (this.#listener) await this.#listener.close();
    } catch (error) {
      attempt(() => release(this.#file));
      throw error;
    }
    release(this.#file);
  }

  #requireOpen(): void {
    const { path } = this.#file;
    if (this.#closing) throw path.refuse("invalid-option", `the lock on ${path.given} is closed; take it again`);
  }
}
