import { type BigIntStats, existsSync } from "node:fs";
import { join } from "node:path";
import { attempt, escapeControls, SolosockError } from "../errors.js";
import { hostTarget, packageDir } from "./target.js";

export type OpenHow = "path" | "read" | "create" | "create-new";
export type SocketType = "datagram" | "stream";
export type StopSignal = "SIGTERM" | "SIGKILL";
export type Message = { readonly line: string; readonly fd: number };
export type FileInfo = Pick<BigIntStats, "dev" | "ino" | "mode" | "nlink" | "size">;

/** See native/call.h. A negative result is an errno. */
export interface Addon {
  open(path: string, how: OpenHow): number;
  close(fd: number): number;
  flock(fd: number, how: "exclusive" | "shared" | "unlock"): number;
  isLocked(fd: number): number;
  fstat(fd: number): FileInfo | number;
  readStart(fd: number, length: number): string | number;
  writeStart(fd: number, text: string): number;
  truncate(fd: number): number;
  touch(fd: number): number;
  socket(): number;
  bind(fd: number, address: string): number;
  connect(address: string, type: SocketType): number;
  dial(address: string): number;
  listen(fd: number): number;
  shutdown(fd: number): number;
  accept(fd: number): number;
  peer(connection: number, field: "uid" | "pid"): number;
  send(connection: number, line: string, fd: number): number;
  receive(connection: number): Message | number;
  streamName(fd: number): string | number;
  lend(fd: number, address: string): number;
  settle(): number;
  reclaim(copy: number, address: string): number;
  hasQueued(fd: number): number;
  lchmod(path: string, mode: number): number;
  withholding<T extends object>(spawn: () => T): T | number;
  groupId(name: string): number;
  userName(uid: number): string;
  strerror(errno: number): string;
  // The rest are on Linux only.
  pidfdOpen(pid: number): number;
  pidfdSignal(pidfd: number, signal: StopSignal): number;
  inotify(): number;
  watch(inotify: number, path: string, closed: () => void): number;
  unwatch(inotify: number): number;
}

let loaded: Addon | undefined;

/** Loads on first use, so that a program can import the package on any platform. */
export function loadAddon(sockPath: string): Addon {
  if (process.platform === "win32") {
    const why = "on Windows, Node listens on named pipes and not on Unix sockets";
    throw new SolosockError("unsupported", sockPath, `cannot use ${escapeControls(sockPath)}: ${why}`);
  }
  try {
    // package.json chooses embedded.ts for Bun, and target.ts otherwise.
    loaded ??= require("#binary").load(hostTarget()) as Addon;
    return loaded;
  } catch (cause) {
    const message = `cannot load the solosock addon for ${hostTarget()}; ${cure()}`;
    throw new SolosockError("unsupported", sockPath, message, { cause });
  }
}

function cure(): string {
  // A bundle has no package directory or, from Bun, the one on the machine that built it.
  const script = attempt(() => join(packageDir(), "native", "build.mjs"));
  if (script && existsSync(script)) {
    const quoted = `'${script.replaceAll("'", "'\\''")}'`;
    return `build it, with a C compiler, by running: node ${escapeControls(quoted)}`;
  }
  const remedy = process.versions.bun
    ? "build it again with --target=bun, from a solosock package that has this binary in prebuilds/"
    : 'mark "solosock" as external in the bundler, and ship node_modules/solosock beside the bundle';
  return `this program was bundled without it: ${remedy}`;
}
