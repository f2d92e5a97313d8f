import type { Server } from "node:net";
import type { Listener, ListenOptions, Lock } from "./api.js";
import { bind } from "./bind.js";
import { attempt } from "./errors.js";
import { inspectSocket } from "./inspect.js";
import { SocketListener } from "./listener.js";
import { acquire, type LockFile, release } from "./lockfile.js";
import { type Access, checkAccess } from "./options.js";
import type { SocketPath } from "./path.js";
import { checkServer } from "./server.js";
import { clearStale } from "./stale.js";

export class PathLock implements Lock {
  readonly #path: SocketPath;
  /** Undefined once released. */
  #file: LockFile | undefined;
  #listener: SocketListener | undefined;
  #closing: Promise<void> | undefined;

  constructor(path: SocketPath, file: LockFile) {
    this.#path = path;
    this.#file = file;
  }

  /** Listens under a lock that is released with the listener, or at once if there is none to be had. */
  static async open(path: SocketPath, file: LockFile, server: Server, access: Access): Promise<Listener> {
    const lock = new PathLock(path, file);
    try {
      // Again, since a standby's server may have been put to other use while it waited.
      checkServer(path, server);
      return await lock.#listen(server, access, () => lock.#release());
    } catch (error) {
      attempt(() => lock.#release());
      throw error;
    }
  }

  /** Keeps a standby's lock, unless a listen would be refused as live. */
  static unlessLive(path: SocketPath, file: LockFile): Lock {
    if (inspectSocket(path) !== "live") return new PathLock(path, file);
    attempt(() => release(path, file));
    throw path.live();
  }

  async listen(server: Server, options?: ListenOptions): Promise<Listener> {
    const access = checkAccess(this.#path, options);
    this.#checkOpen();
    if (this.#listener) {
      const message = `the lock on ${this.#path.given} already has a listener; close that first`;
      throw this.#path.refuse("invalid-option", message);
    }
    checkServer(this.#path, server);
    return this.#listen(server, access);
  }

  async #listen(server: Server, access: Access, afterClose?: () => void): Promise<Listener> {
    const path = this.#path;
    const replacedStale = clearStale(path);
    const socket = bind(path, access);
    const end = () => {
      this.#listener = undefined;
      afterClose?.();
    };
    const tenancy = { path, access, end, retakeLock: () => this.#retake() };
    const listener = new SocketListener(tenancy, server, socket, replacedStale);
    this.#listener = listener;
    await listener.start();
    return listener;
  }

  clearStale(): boolean {
    this.#path.address();
    this.#checkOpen();
    return clearStale(this.#path);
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
      attempt(() => this.#release());
      throw error;
    }
    this.#release();
  }

  #retake(): void {
    const path = this.#path;
    const old = this.#file;
    if (!old || path.lockStep("checking lock", () => path.sys.leadsTo(path.lockName, old.id))) return;
    this.#file = acquire(path);
    attempt(() => release(path, old));
  }

  #release(): void {
    const file = this.#file;
    this.#file = undefined;
    if (file) release(this.#path, file);
  }

  #checkOpen(): void {
    if (this.#closing) {
      throw this.#path.refuse("invalid-option", `the lock on ${this.#path.given} is closed; take it again`);
    }
  }
}
