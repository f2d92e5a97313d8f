// Runs the manual's own examples, as daemons.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { inspect, tryLock } from "solosock";
import { example, fetchText, filesBeside, leaveStale, run, scratch, until } from "./support.mjs";

async function serveThenStop(daemon, path) {
  assert.equal(await daemon.line(), "listening");
  assert.match(await fetchText(path), /^hello/);
  assert.throws(() => tryLock(path), { code: "locked" });
  daemon.kill("SIGTERM");
  assert.deepEqual(await daemon.exited, [0, null]);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
  assert.equal(inspect(path).owner, undefined);
}

describe("the manual", { concurrency: true }, () => {
  for (const heading of ["Quick start", "A daemon with state", "Express", "Fastify"]) {
    test(heading, async (t) => {
      const path = scratch(t);
      await leaveStale(path);
      await serveThenStop(run(t, example(heading, path), path), path);
    });
  }

  test("A guarded standby", async (t) => {
    const path = scratch(t);
    const lock = tryLock(path);
    const daemon = run(t, example("A guarded standby", path), path);
    await until(() => inspect(path).waiters === 1);
    await lock.close();
    await serveThenStop(daemon, path);
  });
});
