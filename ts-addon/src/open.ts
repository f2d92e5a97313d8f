// Opening: validate, lock, record, probe, bind.

import type { Server } from "node:net";
import type { DrainableListener, ListenOptions } from "./api.js";
import { type Access, bind } from "./bind.js";
import { attempt } from "./errors.js";
import { checkSpare, type Spare } from "./handover.js";
import { type Keeper, SocketListener } from "./listener.js";
import { type LockFile, lock, record, release } from "./lockfile.js";
import { refuseReplace, validate } from "./options.js";
import type { SocketPath } from "./path.js";
import { validateServer } from "./server.js";
import { probe } from "./stale.js";

/** Makes `server` the only listener on the path. Closing the listener releases the lock. */
export async function open(path: SocketPath, server: Server, options?: ListenOptions): Promise<DrainableListener> {
  const { access, version } = validate(path, options);
  refuseReplace(path, options);
  validateServer(path, server);
  const file = lock(path);
  record(file, version);
  try {
    return await openUnder(file, server, access, undefined, { closed: () => release(file) }).start();
  } catch (error) {
    attempt(() => release(file));
    throw error;
  }
}

/** Probes and binds under the lock, unless its spare will do. It uses up the spare. Start the result. */
export function openUnder(
  file: LockFile,
  server: Server,
  access: Access,
  spare: Spare | undefined,
  keeper: Keeper,
): SocketListener {
  const kept = spare && checkSpare(file.path, spare, access);
  const replacedStale = !kept && probe(file.path);
  return new SocketListener(file, server, kept ?? bind(file.path, access), replacedStale, keeper);
}
