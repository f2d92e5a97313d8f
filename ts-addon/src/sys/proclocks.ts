// Finds a lock in /proc/locks, which takes no lock and needs no access to the file.

import { readdirSync, readFileSync } from "node:fs";
import type { Status } from "../api.js";
import { attempt, hasCode } from "../errors.js";
import { type FileID, identify, isSameFile } from "./files.js";

export interface LockStatus {
  readonly lock: Status["lock"];
  /** The holder, if the kernel names one. */
  readonly pid?: number;
}

/** What a search asks of /proc. Tests supply their own. */
interface Proc {
  readLocks(): string;
  /** Of the lock file's mount. */
  mountDevice(): string | undefined;
  holds(pid: number, id: FileID): boolean | undefined;
}

const initialPIDNamespace = 0xeffffffcn;

/** A matching line means held. No line means free only if we have certainly seen the whole table. */
export function searchLocks(id: FileID, pidns: bigint, proc: Proc): LockStatus {
  let previous: string | undefined;
  for (let reading = 0; reading < 4; reading++) {
    const table = attempt(proc.readLocks);
    if (table === undefined) break;
    const found = matchLock(table, id, proc);
    if (found.lock !== "free") return found;
    // Other namespaces are not shown the locks of processes that they cannot see.
    if (pidns !== initialPIDNamespace) break;
    // A long table comes a page at a time, and can shift between pages.
    if (table.length < 2048 || table === previous) return found;
    previous = table;
  }
  return { lock: "unknown" };
}

/**
 * Reads lines like "3: FLOCK  ADVISORY  WRITE 4242 fe:00:131 0 EOF". A request that is only
 * waiting has "->" before its type.
 */
function matchLock(table: string, id: FileID, proc: Proc): LockStatus {
  const major = ((id.dev >> 8n) & 0xfffn) | ((id.dev >> 32n) & 0xfffff000n);
  const minor = (id.dev & 0xffn) | ((id.dev >> 12n) & 0xffffff00n);
  let lock: Status["lock"] = "free";
  for (const line of table.split("\n")) {
    const [, type, , , holder, file] = line.trim().split(/\s+/);
    if (type !== "FLOCK" || !file?.endsWith(`:${id.ino}`)) continue;
    const pid = Number(holder);
    const device = file
      .split(":", 2)
      .map((hex) => Number.parseInt(hex, 16))
      .join(":");
    // On btrfs, and overlayfs over two filesystems, the table has the mount's device and stat has
    // another. Subvolumes of one mount repeat inode numbers, so the holder's descriptors must agree.
    if (device === `${major}:${minor}` || (device === proc.mountDevice() && proc.holds(pid, id) !== false)) {
      return pid > 0 ? { lock: "held", pid } : { lock: "held" };
    }
    lock = "unknown";
  }
  return { lock };
}

export function readLocks(): string {
  return readFileSync("/proc/locks", "latin1");
}

/** Returns the device of the mount that a descriptor's file is on, as MAJOR:MINOR in decimal. */
export function mountDevice(fd: number): string | undefined {
  const mount = /^mnt_id:\s*(\d+)$/m.exec(readFileSync(`/proc/self/fdinfo/${fd}`, "latin1"))?.[1];
  const lines = readFileSync("/proc/self/mountinfo", "latin1").split("\n");
  return lines.map((line) => line.split(" ")).find(([id]) => id === mount)?.[2];
}

/** Whether a process has the file open, or undefined if its descriptors cannot be followed. */
export function holds(pid: number, id: FileID): boolean | undefined {
  const dir = `/proc/${pid}/fd`;
  return attempt(() =>
    readdirSync(dir).some((fd) => {
      try {
        return isSameFile(identify(`${dir}/${fd}`), id);
      } catch (error) {
        // CAP_DAC_READ_SEARCH lists another user's descriptors, but does not follow them.
        if (hasCode(error, "EACCES")) throw error;
        return false;
      }
    }),
  );
}

/** Looks for the exclusive lock on a file among a process's descriptors. It throws if it may not read them. */
export function lockAmongDescriptors(pid: number, id: FileID): "held" | "not held" | "no descriptors" {
  const fds = readdirSync(`/proc/${pid}/fd`);
  const held = fds.some((fd) => {
    try {
      const info = readFileSync(`/proc/${pid}/fdinfo/${fd}`, "latin1");
      return /^lock:.* FLOCK +\S+ +WRITE /m.test(info) && isSameFile(identify(`/proc/${pid}/fd/${fd}`), id);
    } catch (error) {
      if (hasCode(error, "ENOENT", "ESRCH")) return false; // closed since the listing
      throw error;
    }
  });
  if (held) return "held";
  return fds.length > 0 ? "not held" : "no descriptors";
}

/** Whether a process has begun to exit. Its descriptors then cannot be read, though its lock may still be held. */
export function isExiting(pid: number): boolean {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, "latin1")) ?? "";
  // The flags are the seventh field after the name, which may itself hold spaces and parentheses.
  const flags = Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[6]);
  const exiting = 0x4; // PF_EXITING
  return (flags & exiting) !== 0;
}
