import type { BigIntStats } from "node:fs";
import { join } from "node:path";
import { SolosockError } from "../errors.js";
import { binaryPath, hostTarget } from "./target.js";

export type OpenHow = "path" | "read" | "create" | "create-new";
export type SocketType = "datagram" | "stream";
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
  lend(fd: number, address: string): number;
  settle(): number;
  reclaim(copy: number, address: string): number;
  hasQueued(fd: number): number;
  lchmod(path: string, mode: number): number;
  groupId(name: string): number;
  userName(uid: number): string;
  strerror(errno: number): string;
}

let loaded: Addon | undefined;

/** Loads on first use, so that a program can import the package on any platform. */
export function loadAddon(sockPath: string): Addon {
  if (process.platform === "win32") {
    const why = "on Windows, Node listens on named pipes and not on Unix sockets";
    throw new SolosockError("unsupported", sockPath, `cannot use ${sockPath}: ${why}`);
  }
  try {
    loaded ??= require(binaryPath(hostTarget())) as Addon;
    return loaded;
  } catch (cause) {
    const script = join(__dirname, "..", "..", "native", "build.mjs");
    const message = `cannot load the solosock addon for ${hostTarget()}; build it, with a C compiler, by running: node "${script}"`;
    throw new SolosockError("unsupported", sockPath, message, { cause });
  }
}
