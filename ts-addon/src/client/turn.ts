import { lutimesSync } from "node:fs";
import { attempt } from "../errors.js";
import { Locker, type LockFile, release } from "../lockfile.js";
import { SocketPath } from "../path.js";
import { hungAfterMs } from "../queue.js";
import { heartbeatMs } from "../ticket.js";

/** A client's turn to start the daemon: the lock PATH.start.lock. It only thins the herd. */
export class Turn {
  readonly #path: SocketPath;
  readonly #locker: Locker;
  /** Jittered, so that one client passes a stopped holder and the rest see its heartbeat. */
  readonly #patience = hungAfterMs + Math.random() * heartbeatMs;
  #file: LockFile | undefined;
  #whose: "unknown" | "ours" | "another's" = "unknown";
  #touchedAt = -Infinity;
  /** The file's modification time, and when we first saw that. */
  #seen: { mtime: bigint | undefined; at: number } | undefined;

  constructor({ abs }: SocketPath) {
    this.#path = new SocketPath(`${abs}.start`);
    this.#locker = new Locker(this.#path);
  }

  get isAnothers(): boolean {
    return this.#whose === "another's";
  }

  /** Takes the turn or keeps it alive, and says whether it is ours. */
  take(): boolean {
    if (this.#whose !== "ours") {
      this.#file = this.#locker.try();
      this.#whose = this.#file || this.#holderIsHung() ? "ours" : "another's";
    }
    if (this.#whose === "ours" && performance.now() - this.#touchedAt >= heartbeatMs) {
      this.#touchedAt = performance.now();
      attempt(() => lutimesSync(this.#path.lockName, new Date(), new Date()));
    }
    return this.#whose === "ours";
  }

  #holderIsHung(): boolean {
    // Read the clock first, so that a stall of ours cannot make a live holder look hung.
    const now = performance.now();
    const mtime = attempt(() => this.#path.sys.lstat(this.#path.lockName))?.mtimeNs;
    if (!this.#seen || this.#seen.mtime !== mtime) this.#seen = { mtime, at: performance.now() };
    return now - this.#seen.at > this.#patience;
  }

  end(): void {
    this.#locker.close();
    attempt(() => this.#file && release(this.#file));
  }
}
