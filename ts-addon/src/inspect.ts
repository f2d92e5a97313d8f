import type { Status } from "./api.js";
import { attempt, escapeControls, hasCode } from "./errors.js";
import { asHolder, inOurNamespace, liveness, ownerOf, ownHost, pidNamespace } from "./owner.js";
import type { SocketPath } from "./path.js";
import { type Record, readRecord } from "./record.js";
import { examine } from "./stale.js";
import type { OpenHow } from "./sys/addon.js";
import type { FileID } from "./sys/files.js";
import { holds, type LockStatus, mountDevice, readLocks, searchLocks } from "./sys/proclocks.js";

export function inspectSocket(path: SocketPath): Status["socket"] {
  try {
    return examine(path);
  } catch (refusal) {
    if (hasCode(refusal, "live")) return "live";
    return hasCode(refusal, "not-socket") ? "not-socket" : "unknown";
  }
}

export function inspectLock(path: SocketPath): Pick<Status, "lock" | "owner"> {
  const info = attempt(() => path.sys.lstat(path.lockName) ?? "absent");
  if (info === "absent") return { lock: "free", owner: undefined };
  if (!info?.isFile()) return { lock: "unknown", owner: undefined };
  const { lock, pid } = findHolder(path, info);
  const record = peekRecord(path);
  if (pid) {
    // The kernel has named the holder. A record that agrees is local, even if the host has been renamed.
    if (record?.pid === pid && inOurNamespace(record)) return { lock, owner: asHolder(ownerOf(record, true)) };
    // Any other record is an earlier owner's.
    const owner = { pid, host: escapeControls(ownHost()), since: undefined, liveness: liveness(pid) };
    return { lock, owner: asHolder(owner) };
  }
  const owner = record && ownerOf(record);
  return { lock, owner: lock === "held" ? asHolder(owner) : owner };
}

/** Reads the record without creating or locking its file. */
export function peekRecord(path: SocketPath): Record | undefined {
  return peek(path, "read", (fd) => readRecord(path.sys, fd));
}

export function findHolder(path: SocketPath, id: FileID): LockStatus {
  if (process.platform === "linux") {
    return searchLocks(id, pidNamespace(), { readLocks, mountDevice: () => peek(path, "path", mountDevice), holds });
  }
  return { lock: peek(path, "read", (fd) => (path.sys.isLocked(fd) ? "held" : "free")) ?? "unknown" };
}

function peek<T>({ sys, lockName }: SocketPath, how: OpenHow, look: (fd: number) => T): T | undefined {
  const fd = attempt(() => sys.open(lockName, how));
  if (fd === undefined) return undefined;
  const seen = attempt(() => look(fd));
  attempt(() => sys.close(fd));
  return seen;
}
