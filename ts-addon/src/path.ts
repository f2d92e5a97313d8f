import { type BigIntStats, realpathSync } from "node:fs";
import { attempt, type ErrorCode, escapeControls, type Owner, SolosockError } from "./errors.js";
import { loadAddon } from "./sys/addon.js";
import { kindOf } from "./sys/files.js";
import { System } from "./sys/system.js";

export const maxAddress = process.platform === "linux" ? 107 : 103;
const giveFilePath = "give a file path such as /run/app/app.sock";

/** A validated socket path, fixed against later changes of directory, and its refusals. */
export class SocketPath {
  readonly sys: System;
  /** As the caller spelled it, for messages. */
  readonly given: string;
  /** For system calls. */
  readonly abs: string;
  readonly lockName: string;
  readonly #cwd: string | undefined;

  /** Checks everything but the length, which matters only once there is a socket. */
  constructor(given: unknown) {
    if (typeof given !== "string") {
      const message = `invalid socket path: it is ${typeName(given)} and not a string; ${giveFilePath}`;
      throw new SolosockError("invalid-path", "", message);
    }
    this.sys = new System(loadAddon(given));
    this.given = given;
    const fault = spellingFault(given);
    if (fault) throw this.invalid(fault);
    this.#cwd = given.startsWith("/") ? undefined : this.step("resolving", getcwd);
    // Not path.resolve: collapsing ".." is wrong after a symlink.
    this.abs = this.#cwd === undefined ? given : `${this.#cwd.replace(/\/$/, "")}/${given}`;
    this.lockName = `${this.abs}.lock`;
  }

  /**
   * The name to bind or connect to. It prefers the absolute one: systemd-tmpfiles spares
   * a live socket only if it was bound that way.
   */
  address(): string {
    if (Buffer.byteLength(this.abs) <= maxAddress) return this.abs;
    const length = Buffer.byteLength(this.given);
    if (length > maxAddress) {
      throw this.invalid(`it is ${length} bytes long and the limit is ${maxAddress}; use a shorter one`);
    }
    if (attempt(getcwd) !== this.#cwd) {
      throw this.invalid("it fits only as a relative path, and the working directory has changed");
    }
    return this.given;
  }

  /** Runs a step on the socket, and names the step if it fails. */
  step<T>(doing: string, run: () => T): T {
    try {
      return run();
    } catch (cause) {
      throw this.failed(doing, cause);
    }
  }

  /** The same for the lock file. */
  lockStep<T>(doing: string, run: () => T): T {
    try {
      return run();
    } catch (cause) {
      throw this.lockFailed(doing, this.sys.describe(cause), cause);
    }
  }

  refuse(code: ErrorCode, message: string, cause?: unknown): SolosockError {
    return new SolosockError(code, this.given, message, { cause });
  }

  failed(doing: string, cause: unknown, hint = ""): SolosockError {
    return this.refuse("io", `${doing} ${this.given}: ${this.sys.describe(cause)}${hint}`, cause);
  }

  lockFailed(doing: string, why: string, cause?: unknown): SolosockError {
    return this.refuse("io", `${doing} ${this.given}.lock: ${why}`, cause);
  }

  invalid(why: string, cause?: unknown): SolosockError {
    return this.refuse("invalid-path", `invalid socket path "${escapeControls(this.given)}": ${why}`, cause);
  }

  noDirectory(cause: unknown): SolosockError {
    const end = this.given.lastIndexOf("/");
    const dir = end < 0 ? "." : this.given.slice(0, Math.max(end, 1));
    return this.invalid(`directory "${dir}" does not exist; create it first`, cause);
  }

  locked(owner: Owner | undefined): SolosockError {
    let message = `${this.given} is in use by another instance (lock ${this.given}.lock held)`;
    if (owner) message += `: pid ${owner.pid}${owner.host && ` on ${owner.host}`}`;
    // Only a local owner is known to be alive, so the same number means the same process.
    if (owner?.pid === process.pid && owner.liveness === "alive") message += " (this process)";
    return new SolosockError("locked", this.given, message, { owner, cause: this.sys.addressInUse() });
  }

  live(): SolosockError {
    return this.refuse("live", `${this.given} is in use by another process`, this.sys.addressInUse());
  }

  notSocket(info: BigIntStats): SolosockError {
    const hint = info.isDirectory()
      ? "; a container bind mount creates one when its source is missing, so mount the parent directory instead"
      : "";
    return this.refuse("not-socket", `refusing to remove ${this.given}: not a socket (${kindOf(info)})${hint}`);
  }
}

function spellingFault(path: string): string | undefined {
  if (path === "") return `it is empty; ${giveFilePath}`;
  const control = /\p{Cc}/u.exec(path);
  if (control) return `it contains the control character ${escapeControls(control[0])}; remove it`;
  if (path.startsWith("@")) return `an abstract socket has no file to lock; ${giveFilePath}`;
  if (path.startsWith("unix:/") && path !== "unix://") {
    return `it is a URL; give the plain path "${path.replace(/^unix:(\/\/)?/, "")}"`;
  }
  if (/^[A-Za-z][A-Za-z0-9+.-]+:\/\//.test(path)) return `it is a URL; ${giveFilePath}`;
  if (path.endsWith("/")) return "it ends in a separator; name the socket, not its directory";
  return undefined;
}

// process.cwd() is cached, and would miss a directory that was renamed.
export function getcwd(): string {
  return realpathSync.native(".");
}

/** Says what a wrongly typed argument is, without running any of its code. */
export function typeName(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  return typeof value === "object" ? "an object" : `a ${typeof value}`;
}
