// An HTTP daemon that answers with its pid, and can be replaced without failing a request.
//
//   make -C ts-addon build
//   node examples/node/hello.mjs /tmp/hello.sock
//   node examples/node/hello.mjs /tmp/hello.sock --replace

import { once } from "node:events";
import { createServer } from "node:http";
import { setImmediate, setTimeout } from "node:timers/promises";
// In your own project, import from "solosock".
import { openListener, SolosockError, waitListener } from "../../ts-addon/dist/index.js";

const [path, flag, ...extra] = process.argv.slice(2);
if (!path || path.startsWith("-") || (flag !== undefined && flag !== "--replace") || extra.length > 0) {
  console.error("usage: hello.mjs PATH [--replace]");
  process.exit(2);
}

// A replacement may signal as soon as the lock is ours, and more than once, so the handlers come first and stay.
const stopping = new AbortController();
const stopped = once(stopping.signal, "abort");
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stopping.abort());

const server = createServer((_, response) => response.end(`hello from ${process.pid}\n`));
try {
  const listener = await (flag
    ? waitListener(server, path, { replace: true, signal: stopping.signal })
    : openListener(server, path));
  console.log(`listening on ${path} as pid ${process.pid}`);
  await stopped;
  await shutDown(listener);
} catch (error) {
  if (!(error instanceof SolosockError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
}

/**
 * Lets each client end its own connection, since hanging up on one can cross its next request.
 * @param {import("../../ts-addon/dist/index.js").DrainableListener} listener
 */
async function shutDown(listener) {
  server.prependListener("request", (_, response) => response.setHeader("Connection", "close"));
  const ended = once(server, "close");
  await listener.drain();
  await Promise.race([ended, setTimeout(1000, undefined, { ref: false })]);
  await setImmediate(); // reads any request that has just arrived
  setTimeout(5000, undefined, { ref: false }).then(() => server.closeAllConnections());
  await listener.close();
}
