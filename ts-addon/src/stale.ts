import { hasCode } from "./errors.js";
import type { SocketPath } from "./path.js";

/**
 * Removes a stale socket, and says whether it did, or throws a refusal. The caller holds the
 * lock, which is what keeps another instance from binding between the probe and the unlink.
 */
export function probe(path: SocketPath): boolean {
  return examine(path) === "stale" && path.step("removing stale socket", () => path.sys.unlink(path.abs));
}

/** Finds out what is at the path, and throws the refusal if it must be left alone. */
export function examine(path: SocketPath): "absent" | "stale" {
  const info = path.step("checking", () => path.sys.lstat(path.abs));
  if (!info) return "absent";
  // Linux refuses a connection to a plain file just as it does to a stale socket.
  if (!info.isSocket()) throw path.notSocket(info);
  const address = path.address();
  // Try a datagram first: any bound stream socket answers it with EPROTOTYPE, even one that
  // does not listen yet or whose queue is full, and its server sees no connection.
  for (const type of ["datagram", "stream"] as const) {
    try {
      if (!path.sys.connect(address, type)) continue;
    } catch (cause) {
      if (hasCode(cause, "ENOENT")) return "absent";
      if (!hasCode(cause, "EPROTOTYPE", "EAGAIN", "EINPROGRESS")) {
        throw path.refuse("io", `refusing to remove ${path.given}: connect: ${path.sys.describe(cause)}`, cause);
      }
    }
    throw path.live();
  }
  return "stale";
}
