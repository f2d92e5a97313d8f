import assert from "node:assert/strict";
import { getEventListeners, once } from "node:events";
import fs from "node:fs";
import { constants } from "node:os";
import { test } from "node:test";
import { inspect, openListener, SolosockError, tryLock, waitListener, waitLock } from "solosock";
import { System } from "../dist/sys/system.js";
import { ask, filesBeside, foreign, named, run, scratch, stageClock, until } from "./support.mjs";

test("an abort is the last refusal, with the signal's reason as its cause", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const controller = new AbortController();
  const waiting = waitListener(named("B"), path, { signal: controller.signal });
  controller.abort();
  const error = await waiting.catch((error) => error);
  assert.ok(error instanceof SolosockError);
  assert.deepEqual([error.code, error.path, error.owner.pid], ["locked", path, process.pid]);
  assert.equal(error.cause, controller.signal.reason);
  await lock.close();
});

test("the time that a wait reports includes the search for a holder to replace", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const controller = new AbortController();
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const replace = () => {
    now = 1500;
    controller.abort();
    return false;
  };
  await assert.rejects(waitListener(named("B"), path, { replace, signal: controller.signal }), / after 1\.5s /);
  await lock.close();
});

test("locked and live match the EADDRINUSE of server.listen", async (t) => {
  const path = scratch(t);
  const server = await foreign(path);
  const [plain] = await once(named("B").listen(path), "error");
  const live = await openListener(named("B"), path).catch((error) => error);
  const lock = tryLock(path);
  const locked = await openListener(named("B"), path).catch((error) => error);
  const gaveUp = await waitLock(path, { signal: AbortSignal.timeout(1) }).catch((error) => error);
  assert.deepEqual([live.code, locked.code, gaveUp.code], ["live", "locked", "locked"]);
  for (const error of [live, locked, gaveUp]) assert.equal(error.errno, plain.errno);
  for (const error of [live, locked]) assert.equal(error.cause.code, plain.code);
  await lock.close();
  server.close();
});

const systemError = (code) => Object.assign(new Error(code), { code, errno: -constants.errno[code] });
const failWith = (code) => () => {
  throw systemError(code);
};

for (const [call, code] of [
  ["mkdirSync", "EACCES"],
  ["readdirSync", "EMFILE"],
]) {
  test(`a standby whose ${call} fails enters once a try, and goes on without a ticket`, async (t) => {
    const advance = stageClock(t);
    const path = scratch(t);
    const lock = tryLock(path);
    const { mock } = t.mock.method(fs, call, failWith(code));
    const controller = new AbortController();
    const waiting = waitLock(path, { signal: controller.signal }).catch((error) => error);
    await advance(200);
    const [calls, { waiters }] = [mock.callCount(), inspect(path)];
    mock.restore();
    assert.deepEqual([waiters, filesBeside(path)], [0, ["s.lock"]]);
    controller.abort();
    assert.equal(calls, Number(/attempts: (\d+)/.exec((await waiting).message)[1]));
    await lock.close();
  });
}

test("a full disk ends a wait only after 50 ms with no queue, however often the standby is woken", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const watches = t.mock.method(System.prototype, "watch").mock;
  const waiting = waitListener(named("B"), path);
  const queues = [];
  const times = [];
  t.mock.method(System.prototype, "bind", () => {
    queues.push(fs.existsSync(`${path}.queue`));
    times.push(performance.now());
    // A close event can arrive after its watch has ended.
    for (const call of watches.calls) setImmediate(call.arguments[2]);
    throw systemError("EDQUOT");
  });
  await lock.close();
  await assert.rejects(waiting, { code: "io", message: /^binding / });
  assert.deepEqual([queues[0], queues.lastIndexOf(true)], [true, 0]);
  assert.ok(times.at(-1) - times[1] >= 50, `the tries came at ${times}`);
});

test("a signal that has aborted already touches nothing", async (t) => {
  const path = scratch(t);
  const signal = AbortSignal.abort();
  await assert.rejects(waitLock(path, { signal }), (error) => error === signal.reason);
  assert.deepEqual(filesBeside(path), []);
});

test("a wait that succeeds lets go of its signal", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const controller = new AbortController();
  const waiting = waitListener(named("B"), path, { signal: controller.signal });
  await lock.close();
  const listener = await waiting;
  assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  controller.abort();
  assert.equal(await ask(path), "B");
  await listener.close();
});

test("the event loop serves clients while the same thread waits", async (t) => {
  const path = scratch(t);
  const holder = await openListener(named("A"), path);
  const waiting = waitListener(named("B"), path);
  for (let i = 0; i < 20; i++) assert.equal(await ask(path), "A");
  await until(() => inspect(path).waiters === 1);
  await holder.close();
  const standby = await waiting;
  assert.equal(await ask(path), "B");
  await standby.close();
});

test("waiters in one thread are served in the order of their calls", async (t) => {
  const advance = stageClock(t);
  const path = scratch(t);
  const lock = tryLock(path);
  const arrivals = [...Array(12).keys()];
  const served = [];
  for (const i of arrivals) waitLock(path).then((taken) => taken.close().then(() => served.push(i)));
  await lock.close();
  for (let i = 0; i < 1000 && served.length < arrivals.length; i++) await advance(10);
  assert.deepEqual(served, arrivals);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
});

test("without inotify, the first in line notices a released lock within 50 ms", async (t) => {
  t.mock.method(System.prototype, "inotify", failWith("EMFILE"));
  const advance = stageClock(t);
  const path = scratch(t);
  const lock = tryLock(path);
  const waiting = waitLock(path);
  await advance(600);
  await lock.close();
  await advance(50);
  assert.equal(inspect(path).waiters, 0);
  await (await waiting).close();
});

test("waiting keeps a process alive, and after an abort it exits by itself", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const source = `
      import { waitLock } from "solosock";
      const controller = new AbortController();
      process.once("SIGUSR2", () => controller.abort());
      const waits = [1, 2].map(() => waitLock(process.argv[1], { signal: controller.signal }));
      const codes = (await Promise.allSettled(waits)).map(({ reason }) => reason.code);
      const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout");
      console.log(codes.join(), timers.length);`;
  const child = run(t, source, path);
  await until(() => inspect(path).waiters === 2);
  child.kill("SIGUSR2");
  assert.equal(await child.line(), "locked,locked 0");
  assert.deepEqual(await child.exited, [0, null]);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
  await lock.close();
});
