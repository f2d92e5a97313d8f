// The daemon's process, and what it wrote.

import type { ChildProcess } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, openSync, readSync, unlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Daemon } from "../api.js";
import { attempt, escapeControls, type SolosockError } from "../errors.js";
import type { SocketPath } from "../path.js";
import { isDirectory, locate } from "./workdir.js";

const maxTail = 1024;

/** A daemon that this call started. It is never killed, and does not keep this process alive. */
export class Child {
  readonly startedAt = performance.now();
  readonly #path: SocketPath;
  readonly #process: ChildProcess;
  readonly #output: number | undefined;

  static async start(path: SocketPath, daemon: Daemon): Promise<Child> {
    // Loaded here, so that a client whose daemon is up does not pay for it.
    const { spawn }: typeof import("node:child_process") = require("node:child_process");
    const output = daemon.stdout === undefined || daemon.stderr === undefined ? attempt(openUnnamed) : undefined;
    const { args = [], env, stdout = output ?? "ignore", stderr = output ?? "ignore" } = daemon;
    try {
      const { command, cwd } = locate(path, daemon);
      const child = path.sys.withholding(() =>
        spawn(command, args, { cwd, env, detached: true, stdio: ["ignore", stdout, stderr] }),
      );
      // Most failures come as an "error" event, which would end the process if nobody listened.
      if (child.pid === undefined) await once(child, "spawn");
      child.unref();
      return new Child(path, child, output);
    } catch (cause) {
      if (output !== undefined) closeSync(output);
      // The system's error is the same for a missing directory as for a missing program.
      const { command, cwd } = daemon;
      const what = escapeControls(cwd && !isDirectory(cwd) ? `directory "${cwd}"` : `"${command}"`);
      throw path.refuse("io", `starting the daemon for ${path.given}: ${what}: ${path.sys.describe(cause)}`, cause);
    }
  }

  private constructor(path: SocketPath, child: ChildProcess, output: number | undefined) {
    this.#path = path;
    this.#process = child;
    this.#output = output;
  }

  get pid(): number | undefined {
    return this.#process.pid;
  }

  get isRunning(): boolean {
    return this.#process.exitCode === null && this.#process.signalCode === null;
  }

  /** Returns the error for a daemon that has exited without serving. */
  failure(): SolosockError {
    const { exitCode, signalCode } = this.#process;
    const how =
      exitCode === 0
        ? "with status 0 before it served; check that it listens on this path, and does not fork into the background"
        : `before it served: ${signalCode ? `signal: ${signalCode}` : `exit status ${exitCode}`}`;
    const tail = attempt(() => this.#tail());
    return this.#path.refuse(
      "io",
      `the daemon for ${this.#path.given} exited ${how}${tail ? `; it wrote: ${tail}` : ""}`,
    );
  }

  #tail(): string {
    if (this.#output === undefined) return "";
    const bytes = Buffer.alloc(maxTail);
    const length = readSync(this.#output, bytes, 0, maxTail, Math.max(0, fstatSync(this.#output).size - maxTail));
    return escapeControls(bytes.toString("utf8", 0, length).trim());
  }

  close(): void {
    attempt(() => this.#output !== undefined && closeSync(this.#output));
  }
}

/** A file and not a pipe, since writing to a pipe fails once the client has gone. */
function openUnnamed(): number {
  const name = join(tmpdir(), `solosock-${process.pid}-${Math.random().toString(36).slice(2)}`);
  const fd = openSync(name, "ax+", 0o600);
  attempt(() => unlinkSync(name));
  return fd;
}
