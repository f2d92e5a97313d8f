// A guard's first look is synchronous, which lets these tests stage it exactly.

import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import { lstatSync, mkdirSync, rmdirSync, unlinkSync } from "node:fs";
import { Agent, createServer as createHttpServer } from "node:http";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { openListener, tryLock } from "solosock";
import { ask, fetchText, filesBeside, named, openDescriptors, run, scratch, until } from "./support.mjs";

function recordEvents(server) {
  const events = [];
  for (const name of ["close", "listening", "error"]) server.on(name, () => events.push(name));
  return events;
}

// 1. Clients connect, and the event loop has accepted none of them.
// 2. Both files are deleted.  3. The guard binds a new socket.
test("connections queued on the old socket are served, and the server emits nothing", async (t) => {
  const path = scratch(t);
  const server = named("A");
  const listener = await openListener(server, path, { mode: 0o640 });
  const events = recordEvents(server);
  const before = openDescriptors();
  const guards = [];
  for (let round = 0; round < 3; round++) {
    const answers = Array.from({ length: 20 }, () => ask(path));
    unlinkSync(path);
    unlinkSync(`${path}.lock`);
    guards.push(listener.guard());
    answers.push(ask(path));
    assert.deepEqual(await Promise.all(answers), Array(21).fill("A"));
    await until(() => openDescriptors() === before);
  }
  assert.equal(lstatSync(path).mode & 0o777, 0o640);
  assert.throws(() => tryLock(path), { code: "locked" });
  assert.deepEqual(events, []);
  await Promise.all([listener.close(), ...guards]);
  assert.deepEqual(events, ["close"]);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
});

// 1. A client is queued on the first socket.  2. The socket is replaced twice before any accept.
test("a second repair does not cut the first one's queue short", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path);
  const answers = [];
  const guards = [1, 2].map(() => {
    answers.push(ask(path));
    unlinkSync(path);
    return listener.guard();
  });
  assert.deepEqual(await Promise.all(answers), ["A", "A"]);
  await Promise.all([listener.close(), ...guards]);
});

test("an HTTP server keeps its idle and its busy connections through a repair", async (t) => {
  const path = scratch(t);
  const server = createHttpServer((request, response) => request.url === "/slow" || response.end("hi"));
  server.keepAliveTimeout = 0;
  const listener = await openListener(server, path);
  const events = recordEvents(server);
  const connections = t.mock.fn();
  server.on("connection", connections);
  const slow = fetchText(path, { path: "/slow", agent: false });
  const [, response] = await once(server, "request");
  const agent = new Agent({ keepAlive: true });
  await fetchText(path, { agent });

  unlinkSync(path);
  const guarding = listener.guard();
  assert.equal(await fetchText(path, { agent }), "hi");
  assert.equal(connections.mock.callCount(), 2);
  assert.equal(await fetchText(path), "hi");
  response.end("late");
  assert.equal(await slow, "late");
  assert.deepEqual(events, []);
  agent.destroy();
  await Promise.all([listener.close(), guarding]);
});

test("after a repair the server's options hold, and a direct close drains and cleans up", async (t) => {
  const path = scratch(t);
  const server = createServer({ allowHalfOpen: true });
  const listener = await openListener(server, path);
  unlinkSync(path);
  const guarding = listener.guard();
  const client = connect(path);
  const [connection] = await once(server, "connection");
  assert.equal(connection.allowHalfOpen, true);
  server.close();
  await assert.rejects(ask(path), { code: "ENOENT" });
  assert.throws(() => tryLock(path), { code: "locked" });
  connection.resume().end("bye");
  assert.equal(await text(client), "bye");
  await guarding;
  await listener.close();
  assert.deepEqual(filesBeside(path), ["s.lock"]);
});

test("an abort rejects with the signal's reason and leaves the listener open", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path);
  const controller = new AbortController();
  const guarding = listener.guard({ signal: controller.signal });
  controller.abort();
  await assert.rejects(guarding, (error) => error === controller.signal.reason);
  assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  assert.equal(await ask(path), "A");
  await listener.close();
  await listener.guard();
});

test("each failed check goes to onError, and the last one outlasts an abort", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path);
  unlinkSync(`${path}.lock`);
  mkdirSync(`${path}.lock`);
  const controller = new AbortController();
  const told = [];
  const onError = (error) => told.push(error) === 3 && controller.abort();
  const guarding = listener.guard({ signal: controller.signal, onError });
  assert.equal(told.length, 1);
  await assert.rejects(guarding, (error) => error === controller.signal.reason);
  assert.equal(told[2].message, `opening lock ${path}.lock: not a regular file (directory)`);
  assert.equal(listener.guardFailure, told[2]);

  await assert.rejects(listener.guard({ onError: () => assert.fail("give up") }), { message: "give up" });
  await assert.rejects(listener.guard({ onError: "log" }), { code: "invalid-option" });

  rmdirSync(`${path}.lock`);
  const again = listener.guard();
  assert.equal(listener.guardFailure, undefined);
  await Promise.all([listener.close(), again]);
});

test("an unref'd server lets the process exit, guarded and repaired or not", async (t) => {
  const source = `
    import { existsSync, unlinkSync } from "node:fs";
    import { createServer } from "node:net";
    import { openListener } from "solosock";
    const path = process.argv[1];
    const listener = await openListener(createServer().unref(), path);
    unlinkSync(path);
    listener.guard();
    console.log(existsSync(path));`;
  const child = run(t, source, scratch(t));
  assert.equal(await child.line(), "true");
  assert.deepEqual(await child.exited, [0, null]);
});
