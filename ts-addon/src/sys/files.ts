// What a file is: its identity and its kind.

import fs, { type BigIntStats } from "node:fs";
import type { FileInfo } from "./addon.js";

export type FileID = Pick<BigIntStats, "dev" | "ino">;

/** Node gives a device or inode number with its top bit set as negative. The addon and /proc do not. */
export function unsigned(info: BigIntStats): BigIntStats {
  return Object.assign(info, { dev: BigInt.asUintN(64, info.dev), ino: BigInt.asUintN(64, info.ino) });
}

/** Returns the file that `path` leads to, through any symlink. */
export function identify(path: string): FileID {
  return unsigned(fs.statSync(path, { bigint: true }));
}

export function isSameFile(a: FileID | undefined, b: FileID): boolean {
  return a?.ino === b.ino && a.dev === b.dev;
}

const { S_IFMT, S_IFREG, S_IFDIR, S_IFLNK, S_IFIFO, S_IFSOCK } = fs.constants;
type Kind = "regular file" | "directory" | "symlink" | "FIFO" | "socket" | "device";
const kinds = new Map<number, Kind>([
  [S_IFREG, "regular file"],
  [S_IFDIR, "directory"],
  [S_IFLNK, "symlink"],
  [S_IFIFO, "FIFO"],
  [S_IFSOCK, "socket"],
]);

export function kindOf({ mode }: FileInfo): Kind {
  return kinds.get(Number(mode) & S_IFMT) ?? "device";
}
