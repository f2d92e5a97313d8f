// Replacing a holder only if it is outdated, so that an old daemon never undoes an upgrade.

import type { Outdated } from "./api.js";
import { Backoff, pollLimitMs } from "./backoff.js";
import type { Owner } from "./errors.js";
import type { Holder } from "./holder.js";
import { inspectSocket, peekRecord } from "./inspect.js";
import { holderOf } from "./owner.js";
import type { SocketPath } from "./path.js";
import { hungAfterMs } from "./queue.js";
import { find } from "./stop.js";

/** Returns the holder, pinned, or undefined if there is none or it is not outdated. */
export async function findOutdated(
  path: SocketPath,
  signal: AbortSignal | undefined,
  outdated: Outdated,
): Promise<Holder | undefined> {
  const backoff = new Backoff(signal, { keepsAlive: true });
  const start = performance.now();
  let holder: Holder | undefined;
  try {
    while (!signal?.aborted && !currentHolder(path, outdated)) {
      holder = await find(path, signal);
      if (!holder) break;
      // Read the record again, since the lock may have changed hands. It is written just after the lock is taken.
      const owner = holderOf(peekRecord(path));
      if ((owner || performance.now() - start > hungAfterMs) && !holder.hasLetGo()) {
        if (!outdated(owner?.version ?? "")) break;
        const found = holder;
        holder = undefined;
        return found;
      }
      holder.close();
      holder = undefined;
      await backoff.sleep(backoff.next(pollLimitMs));
    }
    return undefined;
  } finally {
    holder?.close();
    backoff.close();
  }
}

/** Returns the holder if it serves and is not outdated. One with no socket is starting or leaving. */
export function currentServer(path: SocketPath, outdated: Outdated): Owner | undefined {
  const owner = currentHolder(path, outdated);
  return owner && inspectSocket(path) === "live" ? owner : undefined;
}

function currentHolder(path: SocketPath, outdated: Outdated): Owner | undefined {
  const owner = holderOf(peekRecord(path));
  return owner && !outdated(owner.version ?? "") ? owner : undefined;
}
