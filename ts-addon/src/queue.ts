// The directory PATH.queue. It decides only who tries next. Exclusion never rests on it,
// which is why its failures can be ignored.

import { chmodSync, lstatSync, mkdirSync, readdirSync, rmdirSync, type Stats } from "node:fs";
import { attempt, hasCode } from "./errors.js";
import { maxAddress, type SocketPath } from "./path.js";
import type { System } from "./sys/system.js";

/** A ticket, t.ORDER-PID-TOKEN, or a doorway, c.TOKEN, which stands for a waiter that is choosing its order. */
export interface Entry {
  /** The whole path. */
  readonly file: string;
  readonly doorway: boolean;
  readonly order: number;
  /** 0 for a doorway. */
  readonly pid: number;
  readonly token: string;
}

const entryName = /^(?:c\.|t\.([0-9]{1,15})-([0-9]{1,10})-)([0-9a-f]{32})$/;
const addressName = /^h\.[0-9a-f]{8}$/;
export const hungAfterMs = 2000;

/** Sorts tickets into the order in which they are served. */
function compareTickets(a: Entry, b: Entry): number {
  return a.order - b.order || Number(a.token > b.token) - Number(a.token < b.token);
}

/** Names the socket at which a ticket's owner listens, if that is an heir. */
function addressOf({ token }: Entry): string {
  return `h.${token.slice(0, 8)}`;
}

export class Queue {
  readonly #path: SocketPath;
  readonly sys: System;
  readonly dir: string;

  constructor(path: SocketPath) {
    this.#path = path;
    this.sys = path.sys;
    this.dir = `${path.abs}.queue`;
  }

  /** False for a symlink, which must not be followed. */
  exists(): boolean {
    return peek(this.dir)?.isDirectory() ?? false;
  }

  /** Makes the directory, and returns false if it neither could nor found the name taken. */
  make(): boolean {
    try {
      mkdirSync(this.dir, 0o700);
    } catch (error) {
      return hasCode(error, "EEXIST");
    }
    attempt(() => chmodSync(this.dir, 0o700)); // daemons on sockets often run under umask 0177
    return true;
  }

  /** Returns the entries, in no order. It throws if it cannot read them, which is not the same as finding none. */
  scan(): Entry[] {
    return this.#names().flatMap((name) => {
      const [, order, pid, token] = entryName.exec(name) ?? [];
      return token
        ? { file: `${this.dir}/${name}`, doorway: !order, order: Number(order ?? 0), pid: Number(pid ?? 0), token }
        : [];
    });
  }

  #names(): string[] {
    if (!lstatSync(this.dir).isDirectory()) throw new Error("the queue is not a directory");
    return readdirSync(this.dir);
  }

  /** Returns the first ticket with a live owner, and removes none. */
  first(): Entry | undefined {
    const tickets = attempt(() => this.scan().filter((entry) => !entry.doorway)) ?? [];
    return tickets.sort(compareTickets).find((entry) => this.test(entry, { sweep: false }));
  }

  /** Returns the pid of the first live waiter, if that has an address. */
  heir(): number | undefined {
    const first = this.first();
    return first && peek(`${this.dir}/${addressOf(first)}`)?.isSocket() ? first.pid : undefined;
  }

  /** Returns a ticket's address, to bind or connect to, or undefined if that does not fit. */
  address(ticket: Entry): string | undefined {
    const address = attempt(() => `${this.#path.address()}.queue/${addressOf(ticket)}`);
    return address && Buffer.byteLength(address) <= maxAddress ? address : undefined;
  }

  /** Unlinks a ticket's address and then the ticket, so that no address is left without one. */
  remove(entry: Entry): void {
    if (!entry.doorway) this.#unlinkAddress(addressOf(entry));
    attempt(() => this.sys.unlink(entry.file));
  }

  #unlinkAddress(name: string): void {
    const file = `${this.dir}/${name}`;
    if (peek(file)?.isSocket()) attempt(() => this.sys.unlink(file));
  }

  /** Returns the tickets ahead of `own`, in order. */
  ahead(own: Entry): Entry[] {
    return this.scan()
      .filter((entry) => !entry.doorway && compareTickets(entry, own) < 0)
      .sort(compareTickets);
  }

  /** Returns undefined unless it is an empty regular file. Any other is somebody else's, whatever its name. */
  stat(entry: Entry): Stats | undefined {
    const info = peek(entry.file);
    return info?.isFile() && info.size === 0 ? info : undefined;
  }

  /** Whether the entry is known to be gone. A look that fails for another reason proves nothing. */
  lacks(entry: Entry): boolean {
    return attempt(() => lstatSync(entry.file, { throwIfNoEntry: false }) === undefined) ?? false;
  }

  /** Whether the entry's owner is neither dead nor hung. If it is either, `sweep` removes the entry. */
  test(entry: Entry, { sweep }: { sweep: boolean }): boolean {
    const { sys } = this;
    // Read the clock before and after the lstat, so that a stall of ours cannot make a live file
    // look old or early. An early one counts as hung, or a clock set back would block the queue.
    const before = Date.now();
    const info = this.stat(entry);
    if (!info) return false;
    const hung = info.mtimeMs < before - hungAfterMs || info.mtimeMs > Date.now() + hungAfterMs;
    let fd: number | undefined;
    try {
      fd = sys.open(entry.file, "read");
    } catch (error) {
      if (hasCode(error, "ENOENT")) return false;
    }
    const dead = fd !== undefined && attempt(() => sys.flock(fd, "shared"));
    const live = !dead && !hung;
    // Unlink before closing. While we hold the shared lock, an owner that has only just
    // created this doorway fails to lock it, and starts over.
    if (!live && sweep) this.remove(entry);
    if (fd !== undefined) attempt(() => sys.close(fd));
    return live;
  }

  /** Counts the live tickets: all of them, or those ahead of `own`. */
  count(own?: Entry): number {
    const tickets = attempt(() => (own ? this.ahead(own) : this.scan().filter((entry) => !entry.doorway))) ?? [];
    return tickets.filter((entry) => this.test(entry, { sweep: false })).length;
  }

  /** Removes the directory, unless a live waiter or somebody's file is in it. */
  tidy(): void {
    try {
      rmdirSync(this.dir);
    } catch {
      attempt(() => {
        if (this.scan().some((entry) => this.test(entry, { sweep: true }))) return;
        this.#sweepAddresses();
        rmdirSync(this.dir);
      });
    }
  }

  /** Unlinks the addresses that have no ticket. Version 0.1.0 leaves them when it removes a dead waiter's. */
  #sweepAddresses(): void {
    const addresses = this.#names().filter((name) => addressName.test(name));
    if (addresses.length === 0) return;
    // A ticket is there before its address, so a later scan cannot miss a live one.
    const inUse = this.scan().map(addressOf);
    for (const name of addresses) if (!inUse.includes(name)) this.#unlinkAddress(name);
  }
}

function peek(file: string): Stats | undefined {
  return attempt(() => lstatSync(file, { throwIfNoEntry: false }));
}
