// The first in line's sleep on inotify.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { closeSync, openSync, unlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { inspect, takeOver, tryLock, waitListener, waitLock } from "solosock";
import { loadAddon } from "../dist/sys/addon.js";
import { System } from "../dist/sys/system.js";
import { foreign, named, openDescriptors, packageDir, run, scratch, stageClock } from "./support.mjs";

const addon = loadAddon("");

/** Takes the lock, and returns a function that unlocks without closing, which sends no event. */
function holdQuietly(t, path) {
  const fd = addon.open(`${path}.lock`, "create");
  t.after(() => addon.close(fd));
  assert.equal(addon.flock(fd, "exclusive"), 0);
  return () => addon.flock(fd, "unlock");
}

const spy = (t, name) => t.mock.method(System.prototype, name).mock;

describe("inotify", { skip: process.platform !== "linux" }, () => {
  test("an event alone wakes a standby, in a worker too, and no ending leaves a thread or an instance", (t) => {
    const args = [join(packageDir, "test/fixtures/watch.mjs"), scratch(t)];
    assert.equal(execFileSync(process.execPath, args, { encoding: "utf8", timeout: 100_000 }), "ok\n");
  });

  test("an idle standby tries once a heartbeat, and so notices a bare unlock", async (t) => {
    const advance = stageClock(t);
    const path = scratch(t);
    const unlock = holdQuietly(t, path);
    const waiting = waitLock(path);
    await advance(2000);
    const tries = spy(t, "flock");
    await advance(2000);
    assert.equal(tries.callCount(), 4);
    unlock();
    await advance(500);
    await (await waiting).close();
  });

  // 1. The lock file is closed, and the standby tries in vain.
  // 2. The lock comes free, with no further event.
  test("an event that comes before the lock is free restarts the backoff", async (t) => {
    const advance = stageClock(t);
    const path = scratch(t);
    const unlock = holdQuietly(t, path);
    const waiting = waitLock(path);
    await advance(2000);
    const tries = spy(t, "flock");
    closeSync(openSync(`${path}.lock`));
    while (tries.callCount() === 0) await new Promise(setImmediate);
    unlock();
    await advance(1);
    await (await waiting).close();
  });

  test("a standby whose watch is refused polls, and leaks nothing", async (t) => {
    const advance = stageClock(t);
    const path = scratch(t);
    const unlock = holdQuietly(t, path);
    const before = openDescriptors();
    const { watch } = System.prototype;
    const { mock } = t.mock.method(System.prototype, "watch", function (inotify, name, closed) {
      watch.call(this, inotify, `${name}.missing`, closed);
    });
    const waiting = waitLock(path);
    await advance(1100);
    unlock();
    await advance(50);
    await (await waiting).close();
    assert.deepEqual([mock.callCount(), openDescriptors()], [1, before]);
  });

  test("only the first in line watches, and giving up closes everything at once", async (t) => {
    const advance = stageClock(t);
    const path = scratch(t);
    holdQuietly(t, path);
    const before = openDescriptors();
    const watches = spy(t, "watch");
    const controller = new AbortController();
    const waits = [1, 2, 3].map(() => waitLock(path, { signal: controller.signal }));
    await advance(100);
    controller.abort();
    await Promise.allSettled(waits);
    assert.deepEqual([watches.callCount(), openDescriptors()], [1, before]);
  });

  test("a standby whose own looks close the lock file does not watch it", async (t) => {
    const [live, current] = [scratch(t), scratch(t)];
    const server = await foreign(live);
    const lock = await takeOver(current, { version: "2" });
    const watches = spy(t, "watch");
    const signal = AbortSignal.timeout(50);
    await Promise.all([
      assert.rejects(waitLock(live, { signal }), { code: "live" }),
      assert.rejects(takeOver(current, { replace: (version) => version !== "2", signal }), { code: "locked" }),
    ]);
    assert.equal(watches.callCount(), 0);
    server.close();
    await lock.close();
  });

  test("the instance is closed after the lock, and not on the way to it", async (t) => {
    const path = scratch(t);
    const holder = tryLock(path);
    const instances = spy(t, "inotify");
    const waiting = waitLock(path);
    await holder.close();
    const closes = spy(t, "close");
    const closed = () => closes.calls.map((call) => call.arguments[0]);
    const lock = await waiting;
    const inotify = instances.calls[0].result;
    assert.equal(closed().includes(inotify), false);
    await lock.close();
    assert.equal(closed().at(-1), inotify);
  });

  test("a guard that moves to a new lock file closes the instance once", async (t) => {
    const path = scratch(t);
    const holder = tryLock(path);
    const instances = spy(t, "inotify");
    const waiting = waitListener(named("B"), path);
    await holder.close();
    const listener = await waiting;
    const closes = spy(t, "close");
    unlinkSync(`${path}.lock`);
    await Promise.all([listener.guard(), listener.close()]);
    const inotify = instances.calls[0].result;
    assert.equal(closes.calls.filter((call) => call.arguments[0] === inotify).length, 1);
  });

  test("a watch takes no thread of libuv's pool, and does not hold up process.exit", async (t) => {
    const path = scratch(t);
    const source = `
      import { stat } from "node:fs/promises";
      import { waitLock } from "solosock";
      for (let i = 0; i < 8; i++) waitLock(process.argv[1] + i);
      await stat("/");
      process.stdin.on("data", () => process.exit(7));
      console.log("free");`;
    for (let i = 0; i < 8; i++) holdQuietly(t, path + i);
    const child = run(t, source, path);
    assert.equal(await child.line(), "free");
    assert.equal(inspect(`${path}7`).waiters, 1);
    child.stdin.write("exit");
    assert.deepEqual(await child.exited, [7, null]);
  });
});
