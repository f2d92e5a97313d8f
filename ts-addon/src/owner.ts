import { hostname } from "node:os";
import { attempt, escapeControls, hasCode, type Owner } from "./errors.js";
import type { Record } from "./record.js";
import { identify } from "./sys/files.js";
import type { System } from "./sys/system.js";

let pidns: bigint | undefined;

/** The inode of our PID namespace, which never changes, or 0 if there is none to be had. */
export function pidNamespace(): bigint {
  if (process.platform !== "linux") return 0n;
  pidns ??= attempt(() => identify("/proc/self/ns/pid").ino);
  return pidns ?? 0n;
}

export function ownHost(): string {
  return attempt(hostname) ?? "";
}

export function ownRecord(version: string): Record {
  return { pid: process.pid, host: ownHost(), pidns: pidNamespace(), since: Math.floor(Date.now() / 1000), version };
}

export function inOurNamespace({ pidns }: Record): boolean {
  return pidns === pidNamespace() && (pidns !== 0n || process.platform !== "linux");
}

/**
 * Whether the record's pid names a process that we can test. Only Linux compares the host,
 * since a Mac's name changes with its network.
 */
function isLocal(record: Record): boolean {
  return inOurNamespace(record) && (process.platform !== "linux" || record.host === ownHost());
}

export function ownerOf(record: Record, local = isLocal(record)): Owner {
  return {
    pid: record.pid,
    host: escapeControls(record.host),
    since: record.since ? new Date(record.since * 1000) : undefined,
    liveness: local ? liveness(record.pid) : "unknown",
    ...(record.version ? { version: escapeControls(record.version) } : {}),
  };
}

/** Drops a dead owner: whoever holds the lock now wrote no record, or has not written it yet. */
export function asHolder(owner: Owner | undefined): Owner | undefined {
  return owner?.liveness === "dead" ? undefined : owner;
}

/** The holder that the record of a held lock names. */
export function holderOf(record: Record | undefined): Owner | undefined {
  return asHolder(record && ownerOf(record));
}

export function liveness(pid: number): Owner["liveness"] {
  try {
    process.kill(pid, 0);
    return "alive";
  } catch (error) {
    if (hasCode(error, "ESRCH")) return "dead";
    return hasCode(error, "EPERM") ? "alive" : "unknown";
  }
}

/** Names a file's owner, for a message. */
export function describeUser(sys: System, uid: bigint): string {
  const name = escapeControls(sys.userName(Number(uid)));
  return `${name && `${name}, `}uid ${uid}`;
}
