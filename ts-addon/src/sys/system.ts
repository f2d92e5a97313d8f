import fs, { type BigIntStats } from "node:fs";
import { constants } from "node:os";
import { escapeControls, hasCode } from "../errors.js";
import type { Addon, FileInfo, Message, OpenHow, SocketType, StopSignal } from "./addon.js";
import { type FileID, isSameFile, unsigned } from "./files.js";

/**
 * The system calls of the protocol, from Node where it has them and from the addon where
 * it does not. Each path has its own instance, which is where tests stage races.
 */
export class System {
  readonly #addon: Addon;

  constructor(addon: Addon) {
    this.#addon = addon;
  }

  /** Returns undefined if nothing is there. */
  lstat(path: string): BigIntStats | undefined {
    const info = fs.lstatSync(path, { bigint: true, throwIfNoEntry: false });
    return info && unsigned(info);
  }

  lstatExisting(path: string): BigIntStats {
    return unsigned(fs.lstatSync(path, { bigint: true }));
  }

  fstat(fd: number): FileInfo {
    return this.#orThrow("fstat", this.#addon.fstat(fd)) as FileInfo;
  }

  leadsTo(path: string, id: FileID): boolean {
    return isSameFile(this.lstat(path), id);
  }

  /** Returns false if nothing was there. */
  unlink(path: string): boolean {
    try {
      fs.unlinkSync(path);
      return true;
    } catch (error) {
      if (hasCode(error, "ENOENT")) return false;
      throw error;
    }
  }

  rename(from: string, to: string): void {
    fs.renameSync(from, to);
  }

  /** Follows no symlink, never blocks, and creates with mode 0600. */
  open(path: string, how: OpenHow): number {
    // Give the kernel's answer to an overlong name here, since the addon would throw a TypeError.
    const tooLong = Buffer.byteLength(path) > maxName;
    return this.#orThrow("open", tooLong ? -constants.errno.ENAMETOOLONG : this.#addon.open(path, how));
  }

  close(fd: number): void {
    this.#orThrow("close", this.#addon.close(fd));
  }

  /** Returns false if another descriptor has the lock. */
  flock(fd: number, how: "exclusive" | "shared"): boolean {
    const result = this.#addon.flock(fd, how);
    return result !== -constants.errno.EWOULDBLOCK && this.#orThrow("flock", result) === 0;
  }

  unlock(fd: number): void {
    this.#orThrow("flock", this.#addon.flock(fd, "unlock"));
  }

  isLocked(fd: number): boolean {
    return this.#orThrow("fcntl", this.#addon.isLocked(fd)) === 1;
  }

  readStart(fd: number, length: number): Buffer {
    return Buffer.from(this.#orThrow("pread", this.#addon.readStart(fd, length)) as string, "latin1");
  }

  writeStart(fd: number, text: string): void {
    this.#orThrow("pwrite", this.#addon.writeStart(fd, text));
  }

  truncate(fd: number): void {
    this.#orThrow("ftruncate", this.#addon.truncate(fd));
  }

  touch(fd: number): void {
    this.#orThrow("futimens", this.#addon.touch(fd));
  }

  socket(): number {
    return this.#orThrow("socket", this.#addon.socket());
  }

  bind(fd: number, address: string): void {
    this.#orThrow("bind", this.#addon.bind(fd, address));
  }

  /** Connects and hangs up. Returns false if it was refused. */
  connect(address: string, type: SocketType): boolean {
    const result = this.#addon.connect(address, type);
    if (result === -constants.errno.ECONNREFUSED) return false;
    this.#orThrow("connect", result);
    return true;
  }

  /** Returns a connected stream socket, and never blocks. */
  dial(address: string): number {
    return this.#orThrow("connect", this.#addon.dial(address));
  }

  listen(fd: number): void {
    this.#orThrow("listen", this.#addon.listen(fd));
  }

  shutdown(fd: number): void {
    this.#orThrow("shutdown", this.#addon.shutdown(fd));
  }

  accept(fd: number): number {
    return this.#orThrow("accept", this.#addon.accept(fd));
  }

  peer(connection: number, field: "uid" | "pid"): number {
    return this.#orThrow("getsockopt", this.#addon.peer(connection, field));
  }

  /** Sends a line and a descriptor, and returns how many bytes went. */
  send(connection: number, line: string, fd: number): number {
    return this.#orThrow("sendmsg", this.#addon.send(connection, line, fd));
  }

  /** Throws unless a whole message with exactly one descriptor is waiting. */
  receive(connection: number): Message {
    return this.#orThrow("recvmsg", this.#addon.receive(connection)) as Message;
  }

  /** Throws unless it is a Unix stream socket. */
  streamName(fd: number): string {
    return this.#orThrow("getsockname", this.#addon.streamName(fd)) as string;
  }

  pidfdOpen(pid: number): number {
    return this.#orThrow("pidfd_open", this.#addon.pidfdOpen(pid));
  }

  pidfdSignal(pidfd: number, signal: StopSignal): void {
    this.#orThrow("pidfd_send_signal", this.#addon.pidfdSignal(pidfd, signal));
  }

  inotify(): number {
    return this.#orThrow("inotify_init1", this.#addon.inotify());
  }

  /** Calls `closed` after each close of the file, until `unwatch`. A call that is on its way by then still comes. */
  watch(inotify: number, path: string, closed: () => void): void {
    this.#orThrow("inotify_add_watch", this.#addon.watch(inotify, path, closed));
  }

  unwatch(inotify: number): void {
    this.#addon.unwatch(inotify);
  }

  chown(path: string, gid: number): void {
    fs.lchownSync(path, -1, gid);
  }

  lchmod(path: string, mode: number): void {
    this.#orThrow("fchmodat", this.#addon.lchmod(path, mode));
  }

  /** Returns a duplicate for a server to listen on, and to close. */
  lend(fd: number, address: string): number {
    return this.#orThrow("fcntl", this.#addon.lend(fd, address));
  }

  /** Says that the server has that duplicate. Until then, terminating the thread closes it. */
  settle(): void {
    this.#addon.settle();
  }

  /** Closes that duplicate after a failed listen, unless the server has done so. */
  reclaim(copy: number, address: string): void {
    this.#addon.reclaim(copy, address);
  }

  hasQueued(fd: number): boolean {
    return this.#addon.hasQueued(fd) === 1;
  }

  /** Runs `spawn` while a child would inherit no descriptor above 2, and then restores their flags. */
  withholding<T extends object>(spawn: () => T): T {
    return this.#orThrow("fcntl", this.#addon.withholding(spawn)) as T;
  }

  /** Returns undefined if there is no such group. */
  groupId(name: string): number | undefined {
    if (name.includes("\0") || Buffer.byteLength(name) > maxName) return undefined;
    const gid = this.#addon.groupId(name);
    return gid === -constants.errno.ENOENT ? undefined : this.#orThrow("getgrnam_r", gid);
  }

  userName(uid: number): string {
    return this.#addon.userName(uid);
  }

  /** Returns strerror's text for a failure, so that messages match those of Go and Rust. */
  describe(cause: unknown): string {
    const { errno, message } = Object(cause) as Partial<NodeJS.ErrnoException>;
    if (!errno) return escapeControls(String(message ?? cause));
    return this.#addon.strerror(Math.abs(errno)).replace(/^./, (first) => first.toLowerCase());
  }

  /** Returns the error that `server.listen` gives for a path in use. */
  addressInUse(): Error {
    return this.#error("listen", -constants.errno.EADDRINUSE);
  }

  #orThrow<T>(syscall: string, result: T): T {
    if (typeof result === "number" && result < 0) throw this.#error(syscall, result);
    return result;
  }

  /** Turns an errno into an error shaped like those of `node:fs`. */
  #error(syscall: string, errno: number): Error {
    const code = errnoNames.get(-errno) ?? "UNKNOWN";
    return Object.assign(new Error(`${code}: ${this.describe({ errno })}, ${syscall}`), { code, errno, syscall });
  }
}

const maxName = 4096;

// Reversed so that the first of two names for a number wins: EAGAIN, not EWOULDBLOCK.
const errnoNames = new Map(
  Object.entries(constants.errno)
    .map(([name, errno]) => [errno, name] as const)
    .reverse(),
);
