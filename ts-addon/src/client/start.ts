// Decides, after each try that found nobody to serve the client, whether to start the daemon.

import type { Daemon, Outcome, Outdated } from "../api.js";
import { escapeControls, hasCode, type SolosockError } from "../errors.js";
import { inspectLock, inspectSocket, peekRecord } from "../inspect.js";
import { lock, release } from "../lockfile.js";
import { holderOf, inOurNamespace } from "../owner.js";
import type { SocketPath } from "../path.js";
import { Queue } from "../queue.js";
import { Child } from "./child.js";
import { Turn } from "./turn.js";

/** One call's progress towards starting the daemon. */
export class Starter {
  readonly turn: Turn;
  readonly #path: SocketPath;
  readonly #daemon: Daemon;
  readonly #outdated: Outdated | undefined;
  #child: Child | undefined;
  #replacing = false;

  constructor(path: SocketPath, daemon: Daemon, outdated: Outdated | undefined) {
    this.turn = new Turn(path);
    this.#path = path;
    this.#daemon = daemon;
    this.#outdated = outdated;
  }

  /** The daemon that this call started, while it runs. */
  get running(): Child | undefined {
    return this.#child?.isRunning ? this.#child : undefined;
  }

  get outcome(): Outcome {
    if (!this.running) return "found";
    return this.#replacing ? "replaced" : "started";
  }

  /** Does what can be done now. It returns to have the path dialled again. */
  async step(): Promise<void> {
    if (!this.#takeTurn()) return;
    if (this.running) return this.#refuseOutdated(this.running);
    const replacing = this.#outdatedServes();
    if (!replacing && isClaimed(this.#path)) return;
    if (this.#child) throw this.#child.failure();
    this.#replacing = replacing;
    this.#child = await Child.start(this.#path, this.#daemon);
  }

  #takeTurn(): boolean {
    const path = this.#path;
    try {
      return this.turn.take();
    } catch (error) {
      // A client that could not start the daemon can still wait for it.
      if (lookAtClaim(path) === "claimed") return false;
      const { code, message, cause } = error as SolosockError;
      throw path.refuse(code, `starting the daemon for ${path.given}: ${message}`, cause);
    }
  }

  #outdatedServes(): boolean {
    const path = this.#path;
    if (!this.#outdated || inspectSocket(path) !== "live") return false;
    // The record is read last, because a successor writes it before it listens or leaves the queue.
    const waiters = new Queue(path).count();
    const record = peekRecord(path);
    const isChangingHands = waiters > 0 && !holderOf(record);
    return !isChangingHands && this.#outdated(record?.version ?? "");
  }

  /** Ends the call if our own daemon serves with an outdated version, since waiting would not help. */
  #refuseOutdated({ pid }: Child): void {
    const path = this.#path;
    // A daemon may give its version only when it listens.
    if (!this.#outdated || inspectSocket(path) !== "live") return;
    const record = peekRecord(path);
    if (!record || record.pid !== pid || !inOurNamespace(record) || !this.#outdated(record.version)) return;
    const has = `has version "${escapeControls(record.version)}", which is outdated too`;
    throw path.refuse("io", `the daemon that was started for ${path.given} ${has}`);
  }

  close(): void {
    this.#child?.close();
    this.turn.end();
  }
}

/** Whether some instance has the path or is next in line. One that is starting or draining serves nobody. */
function isClaimed(path: SocketPath): boolean {
  const claim = lookAtClaim(path);
  if (claim !== "unknown") return claim === "claimed";
  // Taking the lock is the last resort, since it can turn a starting daemon away.
  try {
    release(lock(path));
    return false;
  } catch (error) {
    if (hasCode(error, "locked")) return true;
    throw error;
  }
}

function lookAtClaim(path: SocketPath): "claimed" | "free" | "unknown" {
  // The queue comes before the lock, because a standby takes the lock before it leaves the queue.
  if (inspectSocket(path) === "live" || new Queue(path).count() > 0) return "claimed";
  const { lock } = inspectLock(path);
  return lock === "held" ? "claimed" : lock;
}
