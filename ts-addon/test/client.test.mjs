// What is particular to Node in the client. The conformance suite tests the rest.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { getEventListeners, once } from "node:events";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { dial, dialOrStart, dialOrUpgrade, inspect, openListener, runtimePath, waitListener } from "solosock";
import { filesBeside, named, openDescriptors, packageDir, run, scratch, until } from "./support.mjs";

const shell = (script) => ({ command: "sh", args: ["-c", script] });
const soon = () => ({ signal: AbortSignal.timeout(60_000) });

test("a client exits while the daemon that it started runs on", async (t) => {
  const path = scratch(t);
  const daemon = `import { createServer } from "node:net";
    import { openListener } from "solosock";
    await openListener(createServer((client) => client.end(String(process.pid))), process.argv[1]);`;
  const client = run(
    t,
    `import { dialOrStart } from "solosock";
    const args = ["--input-type=module", "-e", ${JSON.stringify(daemon)}, process.argv[1]];
    const socket = await dialOrStart(process.argv[1], { command: process.execPath, args, cwd: "." });
    socket.on("data", (pid) => console.log(String(pid)));`,
    path,
  );
  const pid = Number(await client.line());
  t.after(() => process.kill(pid));
  assert.deepEqual(await client.exited, [0, null]);
  assert.equal(await text(await dial(path, soon())), `${pid}`);
});

// Node reports the first three by an "error" event, and throws the others.
test("a daemon that cannot be spawned is a rejection, and leaks nothing", async (t) => {
  const path = scratch(t);
  await assert.rejects(dialOrStart(path, shell("exit 1"), soon())); // the first spawn opens libuv's own descriptors
  const before = openDescriptors();
  for (const [daemon, message] of [
    [{ command: "no\nsuch" }, /: "no\\nsuch": no such file or directory$/],
    [{ command: dirname(path) }, /: permission denied$/],
    [{ command: "sh", cwd: `${path}.gone` }, /: directory ".*gone": no such file or directory$/],
    [{ command: "/dev/null/x" }, /: not a directory$/],
    [{ command: "sh", args: ["\0"] }, /null bytes/],
  ]) {
    await assert.rejects(dialOrStart(path, daemon, soon()), { name: "SolosockError", code: "io", message });
  }
  assert.equal(openDescriptors(), before);
  assert.equal(inspect(`${path}.start`).lock === "held", false);
});

test("a sparse descriptor is kept from the daemon, and still reaches the client's other children", async (t) => {
  const path = scratch(t);
  const source = `import { execFileSync } from "node:child_process";
    import { dialOrStart } from "solosock";
    const args = ["-c", "test -e /dev/fd/200 && echo open || echo closed"];
    const plain = () => execFileSync("sh", args, { encoding: "utf8" }).trim();
    const before = plain();
    const error = await dialOrStart(process.argv[1], { command: "sh", args }).catch((error) => error);
    console.log(JSON.stringify([before, error.message.split("it wrote: ")[1], plain()]));`;
  const fd = openSync(`${path}.spare`, "w");
  t.after(() => closeSync(fd));
  const stdio = ["ignore", "pipe", "inherit", ...Array(197).fill("ignore"), fd];
  const client = spawn(process.execPath, ["--input-type=module", "-e", source, path], { cwd: packageDir, stdio });
  const [before, daemon, after] = JSON.parse(await text(client.stdout));
  assert.equal(daemon, "closed");
  assert.equal(after, before);
});

test("the daemon gets the caller's environment and outputs", async (t) => {
  const path = scratch(t);
  const stdout = openSync(`${path}.log`, "w");
  t.after(() => closeSync(stdout));
  const daemon = { ...shell("echo $WORD; echo why >&2; exit 3"), env: { WORD: "hi" }, stdout };
  await assert.rejects(dialOrStart(path, daemon, soon()), { message: /exit status 3; it wrote: why$/ });
  assert.equal(readFileSync(`${path}.log`, "utf8"), "hi\n");
});

test("a relative path in the environment keeps the daemon in the client's directory, unless it is $_", async (t) => {
  for (const [name, cwd] of [
    ["CONFIG", process.cwd()],
    ["_", "/"],
  ]) {
    const daemon = { ...shell("pwd -P; exit 3"), env: { [name]: "./client" } };
    const { message } = await dialOrStart(scratch(t), daemon, soon()).catch((error) => error);
    assert.equal(message.split("it wrote: ")[1], cwd);
  }
});

test("a signal ends the wait with its reason as the cause", async (t) => {
  const path = scratch(t);
  const controller = new AbortController();
  const dialling = dial(path, { signal: controller.signal });
  await until(() => getEventListeners(controller.signal, "abort").length > 0);
  controller.abort("enough");
  await assert.rejects(dialling, { code: "io", cause: "enough", message: /not served within .*nobody listens there$/ });
  assert.deepEqual(getEventListeners(controller.signal, "abort"), []);
  await assert.rejects(dialOrStart(path, shell("true"), { signal: controller.signal }), (error) => error === "enough");
  assert.deepEqual(filesBeside(path), []);
});

test("a time limit that has run out allows one try, and has no hold on the connection", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path);
  t.after(() => listener.close());
  const signal = AbortSignal.timeout(0);
  await once(signal, "abort");
  const socket = await dial(path, { signal });
  assert.equal(socket.listenerCount("error"), 0);
  assert.equal(await text(socket), "A");
});

test("wrong arguments are refused before anything is touched", async (t) => {
  const path = scratch(t);
  const daemon = shell("true");
  for (const [call, message] of [
    [() => dial(path, { timeout: 5 }), /there is no timeout/],
    [() => dialOrStart(path), /give \{ command, args \}/],
    [() => dialOrStart(path, { command: "sh", args: "-c true" }), /array of strings/],
    [() => dialOrStart(path, { command: "sh", cwd: 1 }), /cwd is a number/],
    [() => dialOrStart(path, { command: "sh", stderr: "pipe" }), /give stdout and stderr as/],
    [() => dialOrUpgrade(path, daemon, soon()), /invalid predicate: it is an object/],
    [() => dialOrUpgrade(path, daemon, async () => false), /invalid predicate: it returned an object/],
    [async () => runtimePath(), /invalid application name: it is undefined/],
  ]) {
    await assert.rejects(call, { code: "invalid-option", message });
  }
  assert.deepEqual(filesBeside(path), []);
});

test("what a predicate throws ends the call, and leaves nothing behind", async (t) => {
  const path = scratch(t);
  const listener = await openListener(named("A"), path, { version: "junk" });
  t.after(() => listener.close());
  const before = openDescriptors();
  const outdated = (version) => BigInt(version) < 2n;
  await assert.rejects(dialOrUpgrade(path, shell("true"), outdated, soon()), SyntaxError);
  await assert.rejects(waitListener(named("B"), path, { replace: outdated, ...soon() }), SyntaxError);
  assert.equal(openDescriptors(), before);
  assert.equal(existsSync(`${path}.queue`), false);
});
