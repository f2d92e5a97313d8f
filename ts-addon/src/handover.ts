// Passes a listening socket from a holder to its heir. Exclusion never rests on this, so every
// failure here means an ordinary close or an ordinary start.

import { type BigIntStats, constants, statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { type Access, discard, type Socket, unlinkSocket } from "./bind.js";
import { attempt } from "./errors.js";
import type { Heir } from "./heir.js";
import type { LockFile } from "./lockfile.js";
import { maxAddress, type SocketPath } from "./path.js";
import { Queue } from "./queue.js";
import { type FileID, identify, isSameFile } from "./sys/files.js";
import type { System } from "./sys/system.js";

/** A listening socket that a lock keeps while it has no listener: one that it inherited, or has offered. */
export type Spare = Omit<Socket, "access">;

/** Offers the socket to the heir and returns true, or else removes its file. It never waits. */
export function handOverOrUnlink(file: LockFile, socket: Spare): boolean {
  const { path } = file;
  const connection = attempt(() => findHeir(path));
  if (connection !== undefined && offer(file, socket, connection)) return true;
  unlinkSocket(path, socket);
  return false;
}

/** Returns a connection to the first live waiter, if that is an heir and runs as our user. */
function findHeir(path: SocketPath): number | undefined {
  const queue = new Queue(path);
  const first = queue.exists() ? queue.first() : undefined;
  const address = first && queue.address(first);
  if (!address) return undefined;
  const connection = path.sys.dial(address);
  if (isOurUser(path.sys, connection)) return connection;
  path.sys.close(connection);
  return undefined;
}

function offer(file: LockFile, socket: Spare, connection: number): boolean {
  const { sys } = file.path;
  const line = offerLine(socket.id, file.id);
  const sent = attempt(() => sys.send(connection, line, socket.fd));
  attempt(() => sys.close(connection));
  return sent === line.length;
}

/** The lock file is named because a deleted one lets an heir lock a new one while the holder still serves. */
function offerLine(socket: FileID, lock: FileID): string {
  return `solosock 1 ${socket.dev} ${socket.ino} ${lock.dev} ${lock.ino}\n`;
}

/** Returns the first socket waiting at the heir's address that passes every check. The caller holds the lock. */
export function inherit(file: LockFile, heir: Heir): Spare | undefined {
  const { path } = file;
  const { sys } = path;
  for (let connection = heir.accept(); connection !== undefined; connection = heir.accept()) {
    const spare = receive(file, connection);
    if (!spare) continue;
    try {
      if (checkOffer(path, spare)) {
        sys.listen(spare.fd); // makes us the peer that new clients see
        return spare;
      }
    } catch {
      // Closed below, like any other offer that does not pass.
    }
    attempt(() => sys.close(spare.fd));
  }
  return undefined;
}

/** Reads one offer, and closes its connection. */
function receive(file: LockFile, connection: number): Spare | undefined {
  const { sys } = file.path;
  const message = isOurUser(sys, connection) ? attempt(() => sys.receive(connection)) : undefined;
  attempt(() => sys.close(connection));
  if (!message) return undefined;
  const { line, fd } = message;
  const [, dev = 0, ino = 0] = /^solosock 1 ([0-9]+) ([0-9]+) /.exec(line) ?? [];
  const id = { dev: BigInt(dev), ino: BigInt(ino) };
  const address = attempt(() => sys.streamName(fd));
  if (line === offerLine(id, file.id) && address && couldName(file.path, address, id)) {
    return { fd, address, id, inherited: true };
  }
  attempt(() => sys.close(fd));
  return undefined;
}

/** Another container may know the directory by another name, so a name that leads nowhere here passes. */
function couldName(path: SocketPath, address: string, id: FileID): boolean {
  if (basename(address) !== basename(path.abs) || Buffer.byteLength(address) > maxAddress) return false;
  const named = attempt(() => identify(address));
  return !named || isSameFile(named, id);
}

function checkOffer({ sys, abs }: SocketPath, { id }: Spare): boolean {
  const info = sys.lstat(abs);
  return isSameFile(info, id) && info?.isSocket() === true;
}

/** Returns the spare if it is at the path with this access. Otherwise it discards it, and the caller binds. */
export function checkSpare(path: SocketPath, spare: Spare, access: Access): Socket | undefined {
  const fits = attempt(() => {
    const info = path.sys.lstatExisting(path.abs);
    return isSameFile(info, spare.id) && Number(info.mode & 0o777n) === access.mode && hasGroup(path, info, access);
  });
  if (fits) return { ...spare, access };
  discard(path, spare);
  return undefined;
}

/** Whether the file's group lets in the same users as a new socket's would. */
function hasGroup(path: SocketPath, info: BigIntStats, { group, mode }: Access): boolean {
  const gid = Number(info.gid);
  if (group) return gid === group.gid;
  if ((mode & constants.S_IRWXG) >> 3 === (mode & constants.S_IRWXO)) return true;
  const dir = statSync(dirname(path.abs));
  const setGroupID = 0o2000;
  return gid === (process.platform !== "linux" || dir.mode & setGroupID ? dir.gid : process.getegid?.());
}

function isOurUser(sys: System, connection: number): boolean {
  const uid = attempt(() => sys.peer(connection, "uid"));
  return uid !== undefined && uid === process.geteuid?.();
}
