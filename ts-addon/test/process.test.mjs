// The collector, worker threads, cluster workers and child processes.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";
import { Worker } from "node:worker_threads";
import { inspect, openListener, tryLock } from "solosock";
import { binaryPath, hostTarget } from "../dist/sys/target.js";
import { ask, filesBeside, named, packageDir, run, scratch, until } from "./support.mjs";

const prelude = `
  import { createServer } from "node:net";
  import { openListener, tryLock } from "solosock";
  const path = process.argv[1];
`;
const fixture = (name) => join(packageDir, "test/fixtures", name);

test("the collector releases nothing", async (t) => {
  const path = scratch(t);
  const source = `${prelude}
    const lock = new WeakRef(tryLock(path + "2"));
    await openListener(createServer((client) => client.end("A")), path);
    do {
      await new Promise(setImmediate);
      gc();
    } while (lock.deref());
    await new Promise(setImmediate);
    console.log("collected");`;
  assert.equal(await run(t, source, path, ["--expose-gc"]).line(), "collected");
  assert.throws(() => tryLock(path), { code: "locked" });
  assert.throws(() => tryLock(`${path}2`), { code: "locked" });
  assert.equal(await ask(path), "A");
});

test("a child that outlives its killed parent holds neither lock nor socket", async (t) => {
  const path = scratch(t);
  const source = `${prelude}
    import { spawn } from "node:child_process";
    await openListener(createServer(), path);
    console.log(spawn("sleep", ["600"], { stdio: "ignore" }).pid);`;
  const parent = run(t, source, path);
  const child = Number(await parent.line());
  t.after(() => process.kill(child, "SIGKILL"));
  parent.kill("SIGKILL");
  await parent.exited;
  const listener = await openListener(named("B"), path);
  assert.equal(listener.replacedStale, true);
  assert.equal(await ask(path), "B");
  assert.equal(process.kill(child, 0), true);
  await listener.close();
});

test("opening and closing beside a thread that spawns is never refused", async (t) => {
  const path = scratch(t);
  const source = `for (let i = 0; i < 20; i++) require("node:child_process").spawnSync("true");`;
  const spawner = new Worker(source, { eval: true });
  const exited = once(spawner, "exit");
  await once(spawner, "online");
  while (spawner.threadId !== -1) {
    await (await openListener(named("A"), path)).close();
    await new Promise(setImmediate);
  }
  assert.deepEqual(await exited, [0]);
});

test("of four worker threads one wins, and terminating it frees the path", async (t) => {
  const path = scratch(t);
  const gate = new Int32Array(new SharedArrayBuffer(4));
  const workers = [0, 1, 2, 3].map((name) => new Worker(fixture("worker.mjs"), { workerData: { path, name, gate } }));
  t.after(() => Promise.all(workers.map((worker) => worker.terminate())));
  const outcomes = await Promise.all(workers.map(async (worker) => (await once(worker, "message"))[0]));
  assert.deepEqual(outcomes.toSorted(), ["locked", "locked", "locked", "serving"]);

  const winner = outcomes.indexOf("serving");
  await Promise.all(workers.map((worker, i) => i === winner || worker.terminate()));
  assert.equal(await ask(path), `${winner}`);
  assert.throws(() => tryLock(path), { code: "locked" });

  await workers[winner].terminate();
  const listener = await openListener(named("main"), path);
  assert.equal(await ask(path), "main");
  await listener.close();
});

// 1. A worker binds, and duplicates the socket for its server.
// 2. It is terminated inside server.listen, before or after the server takes the duplicate.
for (const when of ["before", "after"]) {
  test(`a worker terminated just ${when} its server takes the socket frees the path`, async (t) => {
    const path = scratch(t);
    const source = `
      const server = require("node:net").createServer();
      const listen = server.listen.bind(server);
      server.listen = (...args) => {
        if (${when === "after"}) listen(...args);
        require("node:worker_threads").parentPort.postMessage("in listen");
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
      };
      require(${JSON.stringify(packageDir)}).openListener(server, ${JSON.stringify(path)});`;
    const worker = new Worker(source, { eval: true });
    await once(worker, "message");
    await worker.terminate();
    const listener = await openListener(named("main"), path);
    assert.equal(listener.replacedStale, true);
    await listener.close();
  });
}

test("terminating a waiting worker gives up its place", async (t) => {
  const path = scratch(t);
  const lock = tryLock(path);
  const source = `require(${JSON.stringify(packageDir)}).waitLock(${JSON.stringify(path)})`;
  const worker = new Worker(source, { eval: true });
  await until(() => inspect(path).waiters === 1);
  await worker.terminate();
  assert.equal(inspect(path).waiters, 0);
  await lock.close();
});

test("a cluster worker is told to open in the primary", (t) => {
  const path = scratch(t);
  const said = execFileSync(process.execPath, [fixture("cluster.mjs"), path], { encoding: "utf8" });
  assert.match(said, /^unsupported: .*open it in the primary$/m);
  assert.deepEqual(filesBeside(path), []);
});

test("on Windows the package loads, and every call is unsupported", async (t) => {
  const source = `
    import * as solosock from "solosock";
    Object.defineProperty(process, "platform", { value: "win32" });
    const path = process.argv[1];
    const calls = { openListener: [{}, path], waitListener: [{}, path], tryLock: [path], waitLock: [path], inspect: [path] };
    const tries = Object.entries(calls).map(async ([name, args]) => solosock[name](...args));
    console.log((await Promise.allSettled(tries)).map(({ reason }) => reason?.code).join());`;
  assert.equal(await run(t, source, scratch(t)).line(), Array(5).fill("unsupported").join());
});

test("a binary that is missing or does not load is an error whose remedy works", (t) => {
  const copy = join(dirname(scratch(t)), `it's "$HOME"`); // the remedy must quote it
  for (const name of ["dist", "native", "package.json"]) {
    cpSync(join(packageDir, name), join(copy, name), { recursive: true });
  }
  symlinkSync(join(packageDir, "node_modules"), join(copy, "node_modules")); // for the headers
  const lock = () => spawnSync(process.execPath, ["-e", `require("./").tryLock("s")`], { cwd: copy, encoding: "utf8" });
  const remedy = () => /SolosockError: cannot load the solosock addon .* running: node (.*)/.exec(lock().stderr)[1];
  const script = remedy();

  // It is newer than its sources, as one packed on a machine with a later glibc may be.
  const binary = join(copy, relative(packageDir, binaryPath(hostTarget())));
  mkdirSync(dirname(binary), { recursive: true });
  writeFileSync(binary, "not for this machine");
  assert.equal(remedy(), script);
  execFileSync("sh", ["-c", `"$0" ${script}`, process.execPath]);
  assert.equal(lock().status, 0);
});
