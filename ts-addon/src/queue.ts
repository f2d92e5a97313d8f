// The directory PATH.queue. It decides only who tries next. Exclusion never rests on it,
// which is why its failures can be ignored.

import { chmodSync, lstatSync, mkdirSync, readdirSync, rmdirSync, type Stats } from "node:fs";
import { attempt, hasCode } from "./errors.js";
import type { SocketPath } from "./path.js";
import type { System } from "./sys/system.js";

/** A ticket, t.ORDER-PID-TOKEN, or a doorway, c.TOKEN, which stands for a waiter that is choosing its order. */
export interface Entry {
  /** The whole path. */
  readonly file: string;
  readonly doorway: boolean;
  readonly order: number;
  readonly token: string;
}

const entryName = /^(?:c\.|t\.([0-9]{1,15})-[0-9]{1,10}-)([0-9a-f]{32})$/;
const hungAfterMs = 2000;

/** Sorts tickets into the order in which they are served. */
function compareTickets(a: Entry, b: Entry): number {
  return a.order - b.order || Number(a.token > b.token) - Number(a.token < b.token);
}

export class Queue {
  readonly sys: System;
  readonly dir: string;

  constructor(path: SocketPath) {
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
    if (!lstatSync(this.dir).isDirectory()) throw new Error("the queue is not a directory");
    return readdirSync(this.dir).flatMap((name) => {
      const [, order, token] = entryName.exec(name) ?? [];
      return token ? { file: `${this.dir}/${name}`, doorway: !order, order: Number(order ?? 0), token } : [];
    });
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
    if (!live && sweep) attempt(() => sys.unlink(entry.file));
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
      attempt(() => this.scan().some((entry) => this.test(entry, { sweep: true })) || rmdirSync(this.dir));
    }
  }
}

function peek(file: string): Stats | undefined {
  return attempt(() => lstatSync(file, { throwIfNoEntry: false }));
}
