// Runs examples/node/ondemand as a user would.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { inspect, stop } from "solosock";
import { ask, filesBeside, needsTable, packageDir, run, scratch } from "./support.mjs";

const example = join(packageDir, "../examples/node/ondemand");

test("ondemand starts, upgrades, reports and stops its daemon", needsTable, async (t) => {
  const dir = dirname(scratch(t));
  const ondemand = async (version, ...args) => {
    const env = { ...process.env, XDG_RUNTIME_DIR: dir, ONDEMAND_VERSION: version };
    return (await promisify(execFile)(process.execPath, [example, ...args], { env })).stdout;
  };
  const firstVisit = async (version) => /^visitor 1 of daemon ([0-9]+)\n$/.exec(await ondemand(version))[1];
  try {
    assert.equal(await ondemand("9", "status"), "not running\n");
    const old = await firstVisit("9");
    const current = await firstVisit("10");
    assert.notEqual(current, old);
    assert.equal(await ondemand("9"), `visitor 2 of daemon ${current}\n`);
    assert.equal(await ondemand("9", "status"), `running: pid ${current}, version 10\n`);
    assert.equal(await ondemand("9", "stop"), "");
    assert.equal(await ondemand("9", "status"), "not running\n");
    await assert.rejects(ondemand("x"), { code: 1, stderr: /invalid version "x"/ });
    await assert.rejects(ondemand("9", "stpo"), { code: 1, stderr: /unknown subcommand "stpo"/ });
  } finally {
    await stop(join(dir, "ondemand/ondemand.sock"));
  }
});

// 1. The daemon listens, and blocks its event loop. 2. A client connects, and is queued. 3. The idle
// time passes. 4. The loop goes on, and the timer fires before anybody is accepted.
test("ondemand's idle exit serves a client that is queued", async (t) => {
  const path = scratch(t);
  const module = (name) => JSON.stringify(pathToFileURL(join(example, "dist", name)));
  const daemon = run(
    t,
    `import { readFileSync, writeSync } from "node:fs";
    import { daemon } from ${module("glue.js")};
    import { greeter } from ${module("protocol.js")};
    const server = greeter();
    const block = () => {
      writeSync(1, "blocked\\n");
      readFileSync(0);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    };
    // The daemon adds its handler just after it has set the timer.
    server.on("newListener", function added(event) {
      if (event !== "connection") return;
      server.off("newListener", added);
      block();
    });
    await daemon(process.argv[1], server, 1);`,
    path,
  );
  assert.equal(await daemon.line(), "blocked");
  const answer = ask(path);
  daemon.stdin.end();
  assert.equal(await answer, `visitor 1 of daemon ${daemon.pid}\n`);
  assert.deepEqual(await daemon.exited, [0, null]);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
  assert.equal(inspect(path).owner, undefined);
});

test("ondemand has at most 25 lines of glue, not counting imports, comments and blank lines", () => {
  const lines = readFileSync(join(example, "glue.ts"), "utf8").split("\n");
  const glue = lines.filter((line) => !/^\s*($|import |\/\/|\/?\*)/.test(line));
  assert.ok(glue.length <= 25, `it has ${glue.length}`);
});
