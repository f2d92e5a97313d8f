// How a listener and its net.Server get along.

import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, lstatSync, readFileSync, unlinkSync } from "node:fs";
import { createServer as createHttpServer } from "node:http";
import { createRequire } from "node:module";
import { connect, createServer, Server } from "node:net";
import { test } from "node:test";
import * as solosock from "solosock";
import { ask, fetchText, filesBeside, foreign, leaveStale, named, openDescriptors, scratch } from "./support.mjs";

const { openListener, tryLock, waitListener, SolosockError } = solosock;
const assertLocked = (path) => assert.throws(() => tryLock(path), { code: "locked" });

test("import and require give the same, small, set of exports", () => {
  const required = createRequire(import.meta.url)("solosock");
  const names = [
    "SolosockError",
    "dial",
    "dialOrStart",
    "dialOrUpgrade",
    "inspect",
    "openListener",
    "runtimePath",
    "stop",
    "takeOver",
    "tryLock",
    "waitListener",
    "waitLock",
  ];
  assert.deepEqual(Object.keys(required).sort(), names);
  const imported = { ...solosock };
  for (const name of names) assert.equal(imported[name], required[name]);
});

test("an HTTP server replaces a stale socket, and has emitted listening", async (t) => {
  const path = scratch(t);
  await leaveStale(path);
  const onListening = t.mock.fn();
  const server = createHttpServer((_, response) => response.end("hi")).on("listening", onListening);
  const listener = await openListener(server, path, { group: process.getegid() });
  assert.equal(onListening.mock.callCount(), 1);
  assert.equal(listener.replacedStale, true);
  assert.equal(lstatSync(path).mode & 0o777, 0o660);
  assert.equal(await fetchText(path), "hi");
  await listener[Symbol.asyncDispose]();
  assert.deepEqual(filesBeside(path), ["s.lock"]);
});

test("a refusal carries code, path, owner and cause", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const locked = await openListener(createServer(), path).catch((error) => error);
  assert.ok(locked instanceof SolosockError);
  assert.match(locked.stack, /^SolosockError: /);
  assert.deepEqual([locked.code, locked.path, locked.owner.pid], ["locked", path, process.pid]);
  assert.throws(
    () => tryLock(`${path}.lock/s`),
    (error) => error.code === "io" && error.cause.code === "ENOTDIR",
  );
  assert.throws(() => tryLock(path + "x".repeat(9000)), { code: "io", message: /name too long$/ });
  await lock[Symbol.asyncDispose]();
});

for (const [how, close] of Object.entries({
  "listener.close": ({ listener }) => listener.close(),
  "lock.close": ({ lock }) => lock.close(),
  "server.close": ({ server }) => once(server.close(), "close"),
})) {
  test(`${how} keeps the lock until the last connection ends`, async (t) => {
    const path = scratch(t);
    const server = createServer();
    const lock = how === "lock.close" ? tryLock(path) : undefined;
    const listener = await (lock ? lock.listen(server) : openListener(server, path));
    const client = connect(path);
    await once(server, "connection");
    const closing = close({ listener, lock, server });
    assert.equal(existsSync(path), false);
    await assert.rejects(ask(path));
    assertLocked(path);
    await assert.rejects(openListener(server, `${path}2`), { code: "invalid-option", message: /still closing/ });
    client.destroy();
    await closing;
    assert.deepEqual(filesBeside(path), ["s.lock"]);
    assert.match(readFileSync(`${path}.lock`, "utf8"), /^pid=0$/m);
    await tryLock(path).close();
    await listener.close();
  });
}

test("closing the server directly keeps a lock that was taken separately", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const server = named("A");
  await lock.listen(server);
  await once(server.close(), "close");
  assert.equal(existsSync(path), false);
  assertLocked(path);
  await lock.listen(server);
  assert.equal(await ask(path), "A");
  await lock.close();
});

test("the lock is free inside the caller's own close handler", async (t) => {
  const path = scratch(t);
  const server = createServer();
  const retaken = new Promise((resolve) => server.on("close", () => resolve((async () => tryLock(path))())));
  await openListener(server, path);
  server.close();
  await (await retaken).close();
});

test("a server or lock that is closed before the open resolves leaves nothing", async (t) => {
  const path = scratch(t);
  const server = createServer();
  const opening = openListener(server, path);
  server.close();
  await (await opening).close();
  const lock = tryLock(path);
  await Promise.all([lock.listen(server), lock.close()]);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
  await tryLock(path).close();
});

test("a close event left over from the server's last use releases nothing", async (t) => {
  const path = scratch(t);
  const server = named("A").listen(`${path}0`);
  await once(server, "listening");
  const closed = once(server.close(), "close");
  const listener = await openListener(server, path);
  await closed;
  assertLocked(path);
  assert.equal(await ask(path), "A");
  await listener.close();
});

test("a server closed through its prototype cleans up too", async (t) => {
  const path = scratch(t);
  const server = createServer();
  await openListener(server, path);
  await once(Server.prototype.close.call(server), "close");
  assert.deepEqual(filesBeside(path), ["s.lock"]);
  await tryLock(path).close();
});

// 1. A's server is closed behind the listener's back, and drains.
// 2. The socket is deleted, and a foreign server binds the path. ext4 would reuse a free inode.
// 3. A's last connection ends, and A cleans up.
test("a server closed through its prototype spares a successor's socket", async (t) => {
  const path = scratch(t);
  const server = createServer();
  await openListener(server, path);
  const client = connect(path);
  await once(server, "connection");
  const closed = once(Server.prototype.close.call(server), "close");
  unlinkSync(path);
  const successor = await foreign(path);
  client.destroy();
  await closed;
  assert.equal(await ask(path), "foreign");
  successor.close();
});

test("a server that does not listen leaves no socket, descriptor or lock", async (t) => {
  const path = scratch(t);
  const cases = [
    [/^listening on .*: not today$/, () => assert.fail("not today")],
    [
      /^listening on .*: closed it$/,
      function (...args) {
        Server.prototype.listen.apply(this, args).close();
        process.nextTick(() => this.emit("error", new Error("closed it")));
      },
    ],
    [
      /ignores a descriptor$/,
      function () {
        Server.prototype.listen.call(this, 0, "127.0.0.1");
      },
    ],
  ];
  // Node opens descriptors of its own at the first use of an address, and keeps them.
  const first = createServer().listen(0, "127.0.0.1");
  await once(first, "listening");
  first.close();
  const before = openDescriptors();
  for (const [message, listen] of cases) {
    const server = Object.assign(createServer(), { listen });
    await assert.rejects(openListener(server, path), { message });
    assert.equal(server.listening, false);
    assert.deepEqual(filesBeside(path), ["s.lock"]);
    assert.equal(openDescriptors(), before);
    await tryLock(path).close();
  }
});

test("a server can be reused, and nothing accumulates", async (t) => {
  const path = scratch(t);
  const server = createServer();
  await (await openListener(server, path)).close();
  const before = openDescriptors();
  for (let round = 0; round < 200; round++) {
    const listener = await openListener(server, path);
    await assert.rejects(openListener(createServer(), path), { code: "locked" });
    await listener.close();
  }
  assert.equal(openDescriptors(), before);
  assert.deepEqual(server.eventNames(), []);
  assert.equal(server.close, Server.prototype.close);
});

test("arguments of the wrong type are refused before anything is touched", async (t) => {
  const path = scratch(t);
  const busy = await foreign(scratch(t));
  t.after(() => busy.close());
  for (const [server, options, message] of [
    [() => {}, {}, /a function and not a net.Server; .*http\.createServer/],
    [path, {}, /a string and not a net.Server/],
    [busy, {}, /listening already/],
    [createServer(), 0o660, /give an object, not a number/],
    [createServer(), null, /give an object, not null/],
    [createServer(), { mode: "660" }, /invalid mode: it is a string/],
    [createServer(), { mode: -1 }, /invalid mode: it is -1/],
    [createServer(), { mode: Number.NaN }, /invalid mode: it is NaN/],
    [createServer(), { mode: 660 }, /invalid mode 01224: only the permission bits/],
    [createServer(), { mode: 2 ** 32 + 0o600 }, /only the permission bits/],
    [createServer(), { group: null }, /invalid group: it is null/],
    [createServer(), { group: -1 }, /a gid must be between/],
    [createServer(), { group: 1.5 }, /a gid must be between/],
    [createServer(), { group: "root\0x" }, /"root\\x00x": no such group/],
    [createServer(), { signal: 5000 }, /invalid signal: .*AbortSignal\.timeout/],
    [createServer(), AbortSignal.timeout(5000), /give \{ signal \}, not the signal itself/],
    [createServer(), { timeout: 5000 }, /there is no timeout; .*AbortSignal\.timeout/],
  ]) {
    await assert.rejects(waitListener(server, path, options), { code: "invalid-option", message });
  }
  for (const bad of [undefined, null, 7, new URL("file:///s"), Buffer.from("s")]) {
    await assert.rejects(openListener(createServer(), bad), { code: "invalid-path", message: /not a string/ });
  }
  assert.deepEqual(filesBeside(path), []);
});
