// Finds a lock in /proc/locks, which takes no lock and needs no access to the file.

import type { Status } from "../api.js";
import { attempt } from "../errors.js";
import type { FileID } from "./system.js";

export interface LockStatus {
  readonly lock: Status["lock"];
  /** The holder, if the kernel names one. */
  readonly pid?: number;
}

const initialPIDNamespace = 0xeffffffcn;

/** A matching line means held. No line means free only if we have certainly seen the whole table. */
export function searchLocks(id: FileID, pidns: bigint, read: () => string): LockStatus {
  let previous: string | undefined;
  for (let reading = 0; reading < 4; reading++) {
    const table = attempt(read);
    if (table === undefined) break;
    const found = matchLock(table, id);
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
function matchLock(table: string, { dev, ino }: FileID): LockStatus {
  const major = ((dev >> 8n) & 0xfffn) | ((dev >> 32n) & 0xfffff000n);
  const minor = (dev & 0xffn) | ((dev >> 12n) & 0xffffff00n);
  const name = `${major.toString(16).padStart(2, "0")}:${minor.toString(16).padStart(2, "0")}:${ino}`;
  let lock: Status["lock"] = "free";
  for (const line of table.split("\n")) {
    const [, type, , , pid, file] = line.trim().split(/\s+/);
    if (type !== "FLOCK") continue;
    if (file === name) return Number(pid) > 0 ? { lock: "held", pid: Number(pid) } : { lock: "held" };
    // On btrfs and overlayfs, stat and this table disagree about the device.
    if (file?.endsWith(`:${ino}`)) lock = "unknown";
  }
  return { lock };
}
