import { attempt } from "./errors.js";
import type { LockFile } from "./lockfile.js";
import type { SocketPath } from "./path.js";

/** Calls back when the lock file is closed, where the system can say so. */
export class Watcher {
  readonly #path: SocketPath;
  readonly #closed: () => void;
  #inotify: number | undefined;
  /** The file last asked for, whether or not it could be watched. */
  #file: LockFile | undefined;
  #watching = false;

  constructor(path: SocketPath, closed: () => void) {
    this.#path = path;
    this.#closed = closed;
  }

  get watching(): boolean {
    return this.#watching;
  }

  /** Watches `file`, or nothing, and says whether a watch has just begun. */
  watch(file: LockFile | undefined): boolean {
    if (file === this.#file) return false;
    const { sys, lockName } = this.#path;
    if (this.#watching && this.#inotify !== undefined) sys.unwatch(this.#inotify);
    this.#file = file;
    this.#watching = false;
    if (!file || process.platform !== "linux") return false;
    attempt(() => {
      this.#inotify ??= sys.inotify();
      sys.watch(this.#inotify, lockName, this.#closed);
      this.#watching = true;
    });
    return this.#watching;
  }

  /** It takes the kernel milliseconds if the watch has only just ended. A second call does nothing. */
  close(): void {
    this.watch(undefined);
    const inotify = this.#inotify;
    this.#inotify = undefined;
    if (inotify !== undefined) attempt(() => this.#path.sys.close(inotify));
  }
}
