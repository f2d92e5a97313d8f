// The manual's recipes for restarting, and what they must make up for in Node's HTTP server.

import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, createServer } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { inspect, openListener, stop } from "solosock";
import {
  ask,
  example,
  fetchText,
  filesBeside,
  needsTable,
  packageDir,
  run,
  scratch,
  underLoad,
  until,
} from "./support.mjs";

const request = "GET / HTTP/1.1\r\nHost: x\r\n\r\n";
const hello = pathToFileURL(join(packageDir, "../examples/node/hello.mjs"));

function keepAliveAndNot(t, path) {
  const agent = new Agent({ keepAlive: true });
  t.after(() => agent.destroy());
  let calls = 0;
  return () => fetchText(path, { agent: calls++ % 4 === 0 ? false : agent });
}

for (const [name, source, client] of [
  ["An HTTP server", example, keepAliveAndNot],
  ["Replacing a daemon with state", example, (_, path) => () => ask(path)],
  [
    "hello.mjs",
    () => `process.argv.splice(1, 0, ""); process.argv.push("--replace"); import("${hello}")`,
    keepAliveAndNot,
  ],
]) {
  test(`${name}: replacing fails no request`, needsTable, async (t) => {
    const path = scratch(t);
    let daemon = run(t, source(name, path), path);
    assert.match(await daemon.line(), /^listening/);
    const answers = await underLoad(client(t, path), async (seen) => {
      await until(() => seen.size > 0);
      for (let i = 0; i < 3; i++) {
        const old = daemon;
        daemon = run(t, source(name, path), path);
        assert.deepEqual(await old.exited, [0, null]);
        await until(() => seen.has(`hello from ${daemon.pid}\n`));
      }
    });
    assert.equal(answers.size, 4, [...answers].join());
    await stop(path);
    assert.deepEqual(await daemon.exited, [0, null]);
    assert.deepEqual(filesBeside(path), ["s.lock"]);
  });
}

// 1. A client connects, and sends nothing. 2. The daemon drains. 3. A second SIGTERM comes. 4. The client asks.
test("the recipe serves a client that had sent nothing", async (t) => {
  const path = scratch(t);
  const daemon = run(t, example("An HTTP server", path), path);
  await daemon.line();
  const client = connect(path);
  await once(client, "connect");
  daemon.kill("SIGTERM");
  await until(() => inspect(path).socket === "absent");
  daemon.kill("SIGTERM");
  client.write(request);
  assert.match(await text(client), /Connection: close.*hello from/s);
  assert.deepEqual(await daemon.exited, [0, null]);
});

test("http.Server's close drops an unread request, and keeps silent and busy connections", async (t) => {
  const path = scratch(t);
  const server = createServer();
  const listener = await openListener(server, path);
  const accept = async () => {
    const client = connect(path).on("error", () => {});
    t.after(() => client.destroy());
    return { client, accepted: (await once(server, "connection"))[0] };
  };
  const begin = async ({ client }) => {
    client.write(request);
    return (await once(server, "request"))[1];
  };
  const [idle, busy, silent] = [await accept(), await accept(), await accept()];
  (await begin(idle)).end();
  await once(idle.client, "data");
  const response = await begin(busy);

  idle.client.write(request);
  const closed = listener.close();
  assert.deepEqual([idle.accepted.destroyed, busy.accepted.destroyed, silent.accepted.destroyed], [true, false, false]);
  response.end();
  assert.match(`${await once(busy.client, "data")}`, /Connection: keep-alive/);
  server.closeAllConnections();
  await closed;
});
