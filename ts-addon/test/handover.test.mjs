// What a handover and a drain mean for a Node server and its descriptors. The conformance suite tests the protocol.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync, unlinkSync } from "node:fs";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { inspect, openListener, stop, takeOver, tryLock, waitListener, waitLock } from "solosock";
import { SocketPath } from "../dist/path.js";
import { System } from "../dist/sys/system.js";
import { ask, filesBeside, named, openDescriptors, run, scratch, until } from "./support.mjs";

const heirAddress = (path) => `${path}.queue/${readdirSync(`${path}.queue`).find((name) => name.startsWith("h."))}`;

// 1. One client is accepted, and one queued. 2. The server closes. 3. A third connects. 4. The first ends.
test("server.close hands over, and the lock stays until the accepted connection ends", async (t) => {
  const path = scratch(t);
  const server = createServer();
  await openListener(server, path);
  const waiting = waitListener(named("B"), path);
  const first = ask(path);
  const [accepted] = await once(server, "connection");
  const queued = ask(path);
  server.close();
  const late = ask(path);
  assert.throws(() => tryLock(path), { code: "locked" });
  accepted.end("A");
  assert.deepEqual(await Promise.all([first, queued, late]), ["A", "B", "B"]);
  const heir = await waiting;
  assert.deepEqual([heir.inherited, heir.replacedStale], [true, false]);
  await heir.close();
  assert.deepEqual(filesBeside(path), ["s.lock"]);
});

test("a guard restores the files of an inherited listener, version included", async (t) => {
  const path = scratch(t);
  const holder = await openListener(named("A"), path);
  const waiting = waitListener(named("B"), path, { version: "2" });
  await holder.close();
  const heir = await waiting;
  for (const file of [path, `${path}.lock`]) unlinkSync(file);
  const guarding = heir.guard();
  assert.deepEqual([heir.inherited, await ask(path), inspect(path).owner.version], [true, "B", "2"]);
  await Promise.all([heir.drain(), guarding]);
  await heir.close();
});

// 1. The name goes, and the queue is found empty. 2. Clients that had found the name connect. 3. The shutdown.
test("a drain serves the clients that get in just before its shutdown", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path);
  const late = [];
  t.mock.method(System.prototype, "unlink", (file) => new SocketPath(path).sys.rename(file, `${path}~`));
  const { shutdown } = System.prototype;
  t.mock.method(System.prototype, "shutdown", function (fd) {
    for (let i = 0; i < 5; i++) late.push(ask(`${path}~`));
    shutdown.call(this, fd);
  });
  await listener.drain();
  await listener.close();
  assert.equal((await Promise.all(late)).join(""), "AAAAA");
});

test("a drain keeps the lock until the server is closed, whose callback gets no error", async (t) => {
  const path = scratch(t);
  const server = named("A");
  const listener = await openListener(server, path);
  const queued = [ask(path), ask(path)];
  const ended = once(server, "close");
  await Promise.all([listener.drain(), listener.drain(), ended]);
  assert.deepEqual([await Promise.all(queued), server.listening, existsSync(path)], [["A", "A"], false, false]);
  assert.throws(() => tryLock(path), { code: "locked" });
  assert.equal(await new Promise((resolve) => server.close(resolve)), undefined);
  await (await openListener(server, path)).close();
});

test("a drain after an offer does not shut the socket down", async (t) => {
  const path = scratch(t);
  const holder = await openListener(named("A"), path);
  const waiting = waitListener(named("B"), path);
  await holder.drain();
  const client = connect(path);
  await once(client, "connect");
  await holder.close();
  assert.equal(await text(client), "B");
  await (await waiting).close();
});

test("a close cuts a drain short", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path);
  await Promise.all([listener.drain(), listener.close()]);
  await tryLock(path).close();
});

test("no outcome of a handover leaks a descriptor", async (t) => {
  const path = scratch(t);
  await (await openListener(named("A"), path)).close(); // libuv opens a spare descriptor for its first server
  const before = openDescriptors();
  const outcomes = {
    inherited: async (lock) => assert.equal((await lock.listen(named("B"))).inherited, true),
    "another mode": async (lock) => assert.equal((await lock.listen(named("B"), { mode: 0o666 })).inherited, false),
    drained: async (lock) => (await lock.listen(named("B"))).drain(),
    cleared: (lock) => assert.equal(lock.clearStale(), true),
    unused: () => {},
  };
  for (const [name, use] of Object.entries(outcomes)) {
    const old = tryLock(path);
    const listener = await old.listen(named("A"));
    const waiting = takeOver(path);
    const { sys } = new SocketPath(path);
    const [connection, unbound] = [sys.dial(heirAddress(path)), sys.socket()];
    sys.send(connection, "garbage", unbound);
    for (const fd of [connection, unbound]) sys.close(fd);
    await listener.close();
    await old.listen(named("A")); // on the socket that it has offered
    await old.close();
    const lock = await waiting;
    await use(lock);
    await lock.close();
    assert.deepEqual([name, openDescriptors(), filesBeside(path)], [name, before, ["s.lock"]]);
  }
  const lock = tryLock(path);
  await assert.rejects(stop(path), { code: "unsupported" });
  await lock.close();
  assert.equal(openDescriptors(), before);
});

test("an heir that holds an offer can be aborted, and its process exits by itself", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const listener = await lock.listen(named("A"));
  const source = `
      import { takeOver } from "solosock";
      const controller = new AbortController();
      process.once("SIGUSR2", () => controller.abort());
      console.log((await takeOver(process.argv[1], { signal: controller.signal }).catch((error) => error)).code);`;
  const child = run(t, source, path);
  await until(() => inspect(path).heir === child.pid);
  // The address has a file a moment before it listens. The heir skips this connection.
  await until(() => new SocketPath(path).sys.connect(heirAddress(path), "stream"));
  await listener.close();
  child.kill("SIGUSR2");
  assert.deepEqual([await child.line(), await child.exited], ["locked", [0, null]]);
  await lock.close();
  assert.deepEqual(filesBeside(path), ["s.lock"]);
});

test("options of the wrong type are refused before anything is touched", async (t) => {
  const path = scratch(t);
  for (const [call, message] of [
    [takeOver(path, { version: 2 }), /^invalid version: it is a number/],
    [takeOver(path, { version: "\ud800" }), /^invalid version "/],
    [takeOver(path, { replace: "yes" }), /^invalid replace: it is a string/],
    [waitLock(path, { replace: true }), /needs waitListener or takeOver$/],
    [stop(path, { killAfter: Number.NaN }), /^invalid killAfter: it is NaN/],
    [stop(path, { timeout: 5 }), /there is no timeout/],
  ].map(([call, message]) => [call.catch((error) => error), message])) {
    const error = await call;
    assert.equal(error.code, "invalid-option");
    assert.match(error.message, message);
  }
  assert.deepEqual(filesBeside(path), []);
});
