// A client's loop: check the version, connect, and start the daemon if nobody serves.

import { statSync } from "node:fs";
import { connect, type Socket } from "node:net";
import type { Daemon, DialResult, Outdated } from "../api.js";
import { Backoff, pollLimitMs, secondsSince } from "../backoff.js";
import { attempt, hasCode, type Owner, SolosockError } from "../errors.js";
import { inspectLock, inspectSocket, peekRecord } from "../inspect.js";
import { asHolder } from "../owner.js";
import type { SocketPath } from "../path.js";
import { Queue } from "../queue.js";
import { Starter } from "./start.js";

/** How often to look while our own daemon starts, since a person is waiting for it. */
const startPollMs = 2;

interface Request {
  readonly signal: AbortSignal | undefined;
  readonly daemon?: Daemon;
  readonly outdated?: Outdated;
}

export async function reach(path: SocketPath, { signal, daemon, outdated }: Request): Promise<DialResult> {
  // A time limit that has run out still allows one try.
  if (signal?.aborted && signal.reason?.name !== "TimeoutError") throw signal.reason;
  const start = performance.now();
  let socket = await tryOnce(path, outdated);
  if (socket) return { socket, outcome: "found" };

  const starter = daemon && new Starter(path, daemon, outdated);
  const backoff = new Backoff(signal, { keepsAlive: true });
  try {
    while (!socket) {
      if (signal?.aborted) throw giveUp(path, start, signal.reason, outdated, starter);
      await starter?.step();
      const child = starter?.running;
      const delay = child
        ? Math.max(startPollMs, (performance.now() - child.startedAt) / 1000)
        : backoff.next(pollLimitMs);
      if (!signal?.aborted) await backoff.sleep(delay);
      socket = await tryOnce(path, outdated);
    }
    return { socket, outcome: starter?.outcome ?? "found" };
  } finally {
    backoff.close();
    starter?.close();
  }
}

/** Returns undefined if nobody serves yet, or the holder is outdated. */
async function tryOnce(path: SocketPath, outdated: Outdated | undefined): Promise<Socket | undefined> {
  const address = path.address();
  // The record is read first, so the connection can only go to that holder or a later one.
  const result = outdated?.(peekRecord(path)?.version ?? "") ? undefined : await open(address);
  if (result && !(result instanceof Error)) return result;
  // Linux refuses a connection to a plain file just as it does to a stale socket.
  if (attempt(() => statSync(path.abs, { throwIfNoEntry: false }))?.isSocket() === false) {
    throw path.refuse("not-socket", `dialling ${path.given}: not a socket`);
  }
  if (result && !hasCode(result, "ENOENT", "ECONNREFUSED", "EAGAIN")) throw path.failed("dialling", result);
  return undefined;
}

function open(address: string): Promise<Socket | Error> {
  return new Promise((resolve) => {
    const socket = connect({ path: address });
    socket.on("error", resolve).once("connect", () => resolve(socket.off("error", resolve)));
  });
}

function giveUp(
  path: SocketPath,
  start: number,
  cause: unknown,
  outdated?: Outdated,
  starter?: Starter,
): SolosockError {
  const { what, owner } = obstacle(path, outdated, starter);
  const message = `${path.given} was not served within ${secondsSince(start)}s: ${what}`;
  return new SolosockError("io", path.given, message, { owner, cause });
}

/** Says what the call was waiting for. */
function obstacle(
  path: SocketPath,
  outdated?: Outdated,
  starter?: Starter,
): { what: string; owner?: Owner | undefined } {
  const isLive = inspectSocket(path) === "live";
  const { lock, owner: last } = inspectLock(path);
  const owner = lock === "free" ? undefined : asHolder(last);
  const holder = owner ? `pid ${owner.pid}${owner.host && ` on ${owner.host}`}` : "another instance";
  if (isLive && outdated?.(peekRecord(path)?.version ?? "")) {
    return { what: `${holder} is outdated and has not been replaced`, owner };
  }
  if (lock === "held" || owner?.liveness === "alive")
    return { what: `${holder} holds the lock but does not accept`, owner };
  if (isLive) return { what: "its socket does not accept" };
  const waiters = new Queue(path).count();
  if (waiters > 0) return { what: `a standby is queued but has not taken over (waiters: ${waiters})` };
  if (starter?.running)
    return { what: `the daemon that was started (pid ${starter.running.pid}) has not taken the path` };
  return { what: starter?.turn.isAnothers ? "another client is starting the daemon" : "nobody listens there" };
}
