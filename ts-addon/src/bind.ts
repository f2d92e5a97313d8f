import { type BigIntStats, chmodSync } from "node:fs";
import { attempt, hasCode } from "./errors.js";
import type { Access } from "./options.js";
import type { SocketPath } from "./path.js";
import { clearStale } from "./stale.js";
import type { FileId } from "./system.js";

/** A socket with its final group and mode. */
export interface Bound {
  readonly fd: number;
  readonly address: string;
  readonly id: FileId;
}

/** Runs the bind step up to listen, which is the server's. On failure nothing that it made is left. */
export function bind(path: SocketPath, access: Access): Bound {
  const { sys } = path;
  const address = path.address();
  const fd = path.step("creating socket", () => sys.socket());
  try {
    sys.bind(fd, address);
  } catch (cause) {
    attempt(() => sys.close(fd));
    throw hasCode(cause, "EADDRINUSE") ? path.live() : path.failed("binding", cause);
  }
  const id = identify(path, fd);
  const socket = { fd, address, id };
  try {
    grant(path, access, id);
  } catch (error) {
    discard(path, socket);
    throw error;
  }
  return socket;
}

function identify(path: SocketPath, fd: number): BigIntStats {
  let info: BigIntStats;
  try {
    info = path.sys.lstatExisting(path.abs);
  } catch (cause) {
    // We cannot tell which file is ours, but once it is closed it is stale.
    attempt(() => path.sys.close(fd));
    attempt(() => clearStale(path));
    throw path.failed("checking", cause);
  }
  if (info.isSocket()) return info;
  attempt(() => path.sys.close(fd));
  throw path.notSocket(info);
}

/** Sets the group and then the mode. The other order would let the process's own group in for a moment. */
function grant(path: SocketPath, { group, mode }: Access, bound: BigIntStats): void {
  if (group) {
    try {
      path.sys.chown(path.abs, group.gid);
    } catch (cause) {
      const hint = hasCode(cause, "EPERM") ? ` (this process is not a member of group ${group.name})` : "";
      throw path.failed("setting group of", cause, hint);
    }
  }
  if (Number(bound.mode & 0o777n) !== mode) path.step("setting mode of", () => chmod(path, mode, bound));
}

/**
 * Follows no symlink. Linux before 6.6 has no call for that, and container filters answer
 * the new one with EPERM, so there it looks first.
 */
function chmod({ sys, abs }: SocketPath, mode: number, id: FileId): void {
  try {
    sys.lchmod(abs, mode);
  } catch (cause) {
    if (!hasCode(cause, "ENOSYS", "ENOTSUP", "EOPNOTSUPP", "EPERM")) throw cause;
    if (!sys.leadsTo(abs, id)) throw new Error("it was replaced");
    chmodSync(abs, mode);
  }
}

/** Undoes {@link bind}, after a later failure. */
export function discard(path: SocketPath, socket: Bound): void {
  attempt(() => remove(path, socket));
  attempt(() => path.sys.close(socket.fd));
}

/** Removes the socket's file if it is still ours. Call it before closing, which frees the inode number for reuse. */
export function remove(path: SocketPath, { id }: Bound): void {
  if (path.step("checking", () => path.sys.leadsTo(path.abs, id))) {
    path.step("removing socket", () => path.sys.unlink(path.abs));
  }
}
