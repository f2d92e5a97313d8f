// The usual way to do this in Node, for comparison.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import lockfile from "proper-lockfile";

/**
 * Keeps proper-lockfile's default staleness, and retries every 100 ms.
 * @param {string} path
 * @param {number} retries
 * @returns {Promise<() => Promise<void>>} closes the server and releases the lock
 */
export async function lockAndListen(path, retries) {
  const release = await lockfile.lock(path, {
    realpath: false,
    retries: retries && { retries, factor: 1, minTimeout: 100 },
  });
  rmSync(path, { force: true });
  const server = createServer().listen(path);
  await once(server, "listening");
  return async () => {
    await once(server.close(), "close");
    await release();
  };
}
