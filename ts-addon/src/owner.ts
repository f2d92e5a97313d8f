import { statSync } from "node:fs";
import { hostname } from "node:os";
import type { Owner } from "./api.js";
import { attempt, escapeControls, hasCode } from "./errors.js";
import type { Record } from "./record.js";

let pidns: bigint | undefined;

/** The inode of our PID namespace, which never changes, or 0 if there is none to be had. */
export function pidNamespace(): bigint {
  if (process.platform !== "linux") return 0n;
  pidns ??= attempt(() => statSync("/proc/self/ns/pid", { bigint: true }).ino);
  return pidns ?? 0n;
}

export function ownHost(): string {
  return attempt(hostname) ?? "";
}

export function ownRecord(): Record {
  return { pid: process.pid, host: ownHost(), pidns: pidNamespace(), since: Math.floor(Date.now() / 1000) };
}

/** Whether the record comes from our host and PID namespace. Only then does its pid name a process that we can test. */
export function isLocal(record: Record): boolean {
  const comparable = record.host !== "" && (record.pidns !== 0n || process.platform !== "linux");
  return comparable && record.host === ownHost() && record.pidns === pidNamespace();
}

export function ownerOf(record: Record): Owner {
  return {
    pid: record.pid,
    host: escapeControls(record.host),
    since: record.since ? new Date(record.since * 1000) : undefined,
    liveness: isLocal(record) ? liveness(record.pid) : "unknown",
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
