import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, realpathSync, renameSync, rmSync } from "node:fs";
import { get } from "node:http";
import { connect, createServer } from "node:net";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Queue } from "../dist/queue.js";

export const packageDir = fileURLToPath(new URL("..", import.meta.url));

/** The options of a test that stops or replaces a holder. */
export const needsTable = { skip: process.platform === "linux" && !readsLocks() && "the kernel has no lock table" };

function readsLocks() {
  try {
    readFileSync("/proc/locks");
    return true;
  } catch {
    return false;
  }
}

/** A socket path in a directory that lasts as long as the test. */
export function scratch(t) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "ss")));
  t.after(() => rmSync(dir, { recursive: true, force: true }));
  return join(dir, "s");
}

export const filesBeside = (path) => readdirSync(dirname(path)).sort();

/** A server that says its name and hangs up. */
export const named = (name) => createServer((client) => client.on("error", () => {}).end(name));

export const ask = (path) => text(connect(path));

export async function fetchText(socketPath, options = { agent: false }) {
  const [response] = await once(get({ socketPath, ...options }), "response");
  return text(response);
}

export async function until(condition) {
  const deadline = Date.now() + 60_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline, `never true: ${condition}`);
    await sleep(10);
  }
}

/**
 * Runs `work` while three clients call `request` without a pause, and returns the answers that they
 * got. `work` is given the set as it grows. Any failed request fails the test.
 */
export async function underLoad(request, work) {
  const answers = new Set();
  let busy = true;
  const client = async () => {
    while (busy) answers.add(await request());
  };
  const worked = work(answers).finally(() => {
    busy = false;
  });
  await Promise.all([worked, client(), client(), client()]);
  return answers;
}

/** A server that ignores the lock. Renaming keeps libuv from unlinking its file on close. */
export async function foreign(path, name = "foreign") {
  const server = named(name).listen(`${path}~`);
  await once(server, "listening");
  renameSync(`${path}~`, path);
  return server;
}

export async function leaveStale(path) {
  await once((await foreign(path)).close(), "close");
}

/** Runs an ES module in a new Node, with `path` as process.argv[1]. */
export function run(t, source, path, flags = []) {
  const child = spawn(process.execPath, [...flags, "--input-type=module", "-e", source, path], {
    cwd: packageDir,
    stdio: ["pipe", "pipe", "inherit"],
  });
  t.after(() => child.kill("SIGKILL"));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return Object.assign(child, { line: async () => (await lines.next()).value, exited: once(child, "exit") });
}

/**
 * Stops the waiters' clock, and returns a function that moves it on by some milliseconds.
 * Tickets always look fresh, since their times come from the kernel's clock.
 */
export function stageClock(t) {
  const { stat } = Queue.prototype;
  t.mock.method(Queue.prototype, "stat", function (entry) {
    const info = stat.call(this, entry);
    return info && Object.assign(info, { mtimeMs: Date.now() });
  });
  let now = 0;
  t.mock.method(performance, "now", () => now);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  return async (ms) => {
    for (const end = now + ms; now < end; await new Promise(setImmediate)) {
      now++;
      t.mock.timers.tick(1);
    }
  };
}

export function openDescriptors() {
  return readdirSync("/dev/fd").length;
}

/** The first JavaScript example under a heading of the manual, moved to `path`. */
export function example(heading, path) {
  const manual = readFileSync(join(packageDir, "../docs/typescript.md"), "utf8");
  const found = new RegExp(`^#+ ${heading}\\n[^]*?^\`\`\`js\\n([^]*?)^\`\`\``, "m").exec(manual);
  assert.ok(found?.[1].includes('"/tmp/hello.sock"'), `the manual has no example under "${heading}"`);
  return found[1].replaceAll("/tmp/hello.sock", path);
}
