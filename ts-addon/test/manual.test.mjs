// Runs the manual's own examples, as daemons.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, test } from "node:test";
import { promisify } from "node:util";
import { inspect, stop, tryLock } from "solosock";
import {
  example,
  fetchText,
  filesBeside,
  leaveStale,
  needsTable,
  packageDir,
  run,
  scratch,
  until,
} from "./support.mjs";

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

  test("The client", needsTable, async (t) => {
    const path = scratch(t);
    const dir = dirname(path);
    mkdirSync(join(dir, "node_modules"));
    symlinkSync(packageDir, join(dir, "node_modules/solosock"));
    const visit = async (version) => {
      const script = join(dir, `${version}.mjs`);
      writeFileSync(script, example("The client", path).replace('version = "1"', `version = "${version}"`));
      return (await promisify(execFile)(process.execPath, [script])).stdout;
    };
    try {
      const [old, current] = [await visit(1), await visit(2)];
      assert.match(old, /^hello from/);
      assert.notEqual(current, old);
      assert.equal(await visit(1), current);
    } finally {
      await stop(path);
    }
  });

  test("A guarded standby", async (t) => {
    const path = scratch(t);
    const lock = tryLock(path);
    const daemon = run(t, example("A guarded standby", path), path);
    await until(() => inspect(path).waiters === 1);
    await lock.close();
    await serveThenStop(daemon, path);
  });
});
