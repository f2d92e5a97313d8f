import { type BigIntStats, chmodSync } from "node:fs";
import { attempt, escapeControls, hasCode } from "./errors.js";
import type { SocketPath } from "./path.js";
import { probe } from "./stale.js";
import type { FileID } from "./sys/files.js";

/** Who may connect: the options, validated and with their defaults filled in. */
export interface Access {
  readonly mode: number;
  readonly group: { readonly name: string; readonly gid: number } | undefined;
}

/** A listening socket, with its final group and mode. */
export interface Socket {
  readonly fd: number;
  /** What it was bound to, which for an inherited socket is its first owner's spelling. */
  readonly address: string;
  readonly id: FileID;
  readonly access: Access;
  /** Whether it came from another instance. */
  readonly inherited: boolean;
}

/** Binds a socket, sets its group and mode, and listens. A failure leaves nothing. */
export function bind(path: SocketPath, access: Access): Socket {
  const { sys } = path;
  const address = path.address();
  const fd = path.step("creating socket", () => sys.socket());
  try {
    sys.bind(fd, address);
  } catch (cause) {
    attempt(() => sys.close(fd));
    throw hasCode(cause, "EADDRINUSE") ? path.live() : path.failed("binding", cause);
  }
  const id = checkBound(path, fd);
  const socket = { fd, address, id, access, inherited: false };
  try {
    grant(path, access, id);
    // The server will listen too, but is slow to the first time, and clients would be refused meanwhile.
    path.step("listening on", () => sys.listen(fd));
  } catch (error) {
    discard(path, socket);
    throw error;
  }
  return socket;
}

/** Finds the file that bind made, so that closing can tell it from a successor's. */
function checkBound(path: SocketPath, fd: number): BigIntStats {
  let info: BigIntStats;
  try {
    info = path.sys.lstatExisting(path.abs);
  } catch (cause) {
    // Close and probe. Without the inode we cannot tell whether the file is ours, but ours is stale once closed.
    attempt(() => path.sys.close(fd));
    attempt(() => probe(path));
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
      const hint = hasCode(cause, "EPERM")
        ? ` (this process is not a member of group ${escapeControls(group.name)})`
        : "";
      throw path.failed("setting group of", cause, hint);
    }
  }
  if (Number(bound.mode & 0o777n) !== mode) path.step("setting mode of", () => chmod(path, mode, bound));
}

/**
 * Follows no symlink. Linux before 6.6 has no call for that, and container filters answer
 * the new one with EPERM, so there it checks the file and then uses plain chmod.
 */
function chmod({ sys, abs }: SocketPath, mode: number, id: FileID): void {
  try {
    sys.lchmod(abs, mode);
  } catch (cause) {
    if (!hasCode(cause, "ENOSYS", "ENOTSUP", "EOPNOTSUPP", "EPERM")) throw cause;
    if (!sys.leadsTo(abs, id)) throw new Error("it was replaced");
    chmodSync(abs, mode);
  }
}

/** Undoes {@link bind}, after a later failure. */
export function discard(path: SocketPath, socket: Pick<Socket, "fd" | "id">): void {
  attempt(() => unlinkSocket(path, socket));
  attempt(() => path.sys.close(socket.fd));
}

/**
 * Removes the socket's file if it is still ours, and says whether it did. Call it before
 * closing, which frees the inode number for reuse.
 */
export function unlinkSocket(path: SocketPath, { id }: Pick<Socket, "id">): boolean {
  return checkSocket(path, id) && path.step("removing socket", () => path.sys.unlink(path.abs));
}

function checkSocket(path: SocketPath, id: FileID): boolean {
  return path.step("checking", () => path.sys.leadsTo(path.abs, id));
}
