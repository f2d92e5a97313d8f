import type { Server } from "node:net";
import type { DrainableListener, ListenOptions, Lock } from "./api.js";
import { unlinkSocket } from "./bind.js";
import { attempt } from "./errors.js";
import { handOverOrUnlink, type Spare } from "./handover.js";
import type { SocketListener } from "./listener.js";
import { type LockFile, record, release } from "./lockfile.js";
import { openUnder } from "./open.js";
import { refuseReplace, validate } from "./options.js";
import { validateServer } from "./server.js";
import { probe } from "./stale.js";

/** A lock that the caller holds, and that outlives its listeners. */
export class PathLock implements Lock<DrainableListener> {
  readonly #file: LockFile;
  /** The options of `takeOver`, from which every listen starts. */
  readonly #defaults: ListenOptions;
  #spare: Spare | undefined;
  #listener: SocketListener | undefined;
  #closing: Promise<void> | undefined;

  constructor(file: LockFile, spare?: Spare, defaults: ListenOptions = {}) {
    this.#file = file;
    this.#spare = spare;
    this.#defaults = defaults;
  }

  async listen(server: Server, options?: ListenOptions): Promise<DrainableListener> {
    const { path } = this.#file;
    const { access, version } = validate(path, options, this.#defaults);
    refuseReplace(path, options);
    this.#requireOpen();
    if (this.#listener) {
      throw path.refuse("invalid-option", `the lock on ${path.given} already has a listener; close that first`);
    }
    validateServer(path, server);
    if (version && version !== this.#file.version) record(this.#file, version);
    const spare = this.#spare;
    this.#spare = undefined;
    this.#listener = openUnder(this.#file, server, access, spare, {
      keep: (offered) => {
        this.#spare = offered;
      },
      closed: () => {
        this.#listener = undefined;
      },
    });
    return this.#listener.start();
  }

  clearStale(): boolean {
    const { path } = this.#file;
    path.address(); // refuses a path that is too long for a socket
    this.#requireOpen();
    const removed = this.#closeSpare((spare) => unlinkSocket(path, spare));
    return probe(path) || removed;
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
      try {
        if (this.#listener) await this.#listener.close();
      } finally {
        // The heir may be another by now, or gone.
        this.#closeSpare((spare) => handOverOrUnlink(this.#file, spare));
      }
    } catch (error) {
      attempt(() => release(this.#file));
      throw error;
    }
    release(this.#file);
  }

  /** Runs a last step on the spare, closes it, and returns the step's answer. With no spare it returns false. */
  #closeSpare(last: (spare: Spare) => boolean): boolean {
    const { path } = this.#file;
    const spare = this.#spare;
    if (!spare) return false;
    this.#spare = undefined;
    try {
      return last(spare);
    } finally {
      path.step("closing socket", () => path.sys.close(spare.fd));
    }
  }

  #requireOpen(): void {
    const { path } = this.#file;
    if (this.#closing) throw path.refuse("invalid-option", `the lock on ${path.given} is closed; take it again`);
  }
}
