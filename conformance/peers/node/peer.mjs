// The Node peer of the conformance suite: see ../../peer-protocol.md.

import { EventEmitter, once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";
import { addAbortSignal } from "node:stream";
import * as solosock from "../../../ts-addon/dist/index.js";

/**
 * @typedef {{ mode?: number, group?: string, version?: string, replace?: boolean, below?: string }} Options
 * @typedef {{ app?: string, daemon?: string[], dir?: string }} ClientFields
 * @typedef {{ op: string, path: string, name: string, timeoutMs?: number, killAfterMs?: number } & Options & ClientFields} Request
 * @typedef {solosock.Lock<solosock.DrainableListener>} Lock
 * @typedef {{ listener: solosock.DrainableListener, hangUp: () => void, lock: solosock.Lock | undefined }} Service
 * @typedef {{ failed: Promise<unknown>, failure?: Error }} Guard
 */

/** @type {Lock | undefined} */
let lock;
/** @type {Service | undefined} */
let service;
/** @type {Guard | undefined} */
let guarding;
/** Everything ever opened, since whatever still listens would keep the process alive. */
const opened = { locks: /** @type {solosock.Lock[]} */ ([]), services: /** @type {Service[]} */ ([]) };
/** @type {Set<AbortController>} */
const waits = new Set();

/**
 * @param {string} name
 * @param {(server: import("node:net").Server) => Promise<solosock.DrainableListener>} open
 * @param {solosock.Lock} [under]
 */
async function serve(name, open, under) {
  /** @type {Set<import("node:net").Socket>} */
  const clients = new Set();
  const server = createServer({ allowHalfOpen: true }, (client) => {
    clients.add(client);
    client.on("close", () => clients.delete(client)).on("error", () => {});
    client.write(`${name}\n`);
    client.pipe(client);
  });
  const listener = await open(server);
  const hangUp = () => {
    for (const client of clients) client.destroy();
  };
  service = { listener, hangUp, lock: under };
  opened.services.push(service);
  return { replacedStale: listener.replacedStale, inherited: listener.inherited };
}

/** @param {Lock} taken */
function keep(taken) {
  lock = taken;
  opened.locks.push(taken);
}

/**
 * @template T
 * @param {number | undefined} timeoutMs
 * @param {(signal: AbortSignal) => Promise<T>} wait
 */
async function within(timeoutMs, wait) {
  const controller = new AbortController();
  const timer = timeoutMs ? setTimeout(() => controller.abort(), timeoutMs) : undefined;
  waits.add(controller);
  try {
    return await wait(controller.signal);
  } finally {
    clearTimeout(timer);
    waits.delete(controller);
  }
}

/**
 * @template T
 * @param {T | undefined} value
 * @param {string} what
 */
function latest(value, what) {
  if (value === undefined) throw new Error(`there is no ${what}`);
  return value;
}

/** @param {Service} service */
function close({ hangUp, listener }) {
  hangUp();
  return listener.close();
}

/** @param {Service} service */
function guard({ listener }) {
  const events = new EventEmitter();
  /** @type {Guard} */
  const own = { failed: once(events, "failure") };
  guarding = own;
  return listener.guard({
    onError(error) {
      own.failure = error;
      events.emit("failure");
    },
  });
}

/** @param {Guard} guard */
async function guardFailure(guard) {
  await guard.failed;
  throw guard.failure;
}

/** @param {solosock.Owner | undefined} owner */
function describe(owner) {
  return owner && { ...owner, since: (owner.since?.getTime() ?? 0) / 1000 };
}

/**
 * @param {Options} request
 * @param {AbortSignal} [signal]
 * @returns {solosock.WaitOptions}
 */
function options({ mode, group, version, replace, below }, signal) {
  return { mode, group, version, replace: below ? outdatedBelow(below) : replace, signal };
}

/**
 * @param {string} below
 * @returns {solosock.Outdated}
 */
function outdatedBelow(below) {
  return (version) => Buffer.compare(Buffer.from(version), Buffer.from(below)) < 0;
}

/**
 * @param {Request} request
 * @param {AbortSignal} signal
 * @returns {Promise<{ socket: import("node:net").Socket, outcome?: solosock.Outcome }>}
 */
async function connect({ path, daemon: argv, dir, below }, signal) {
  if (!argv) return { socket: await solosock.dial(path, { signal }) };
  const daemon = { command: argv[0] ?? "", args: argv.slice(1), cwd: dir };
  if (!below) return { socket: await solosock.dialOrStart(path, daemon, { signal }) };
  return solosock.dialOrUpgrade(path, daemon, outdatedBelow(below), { signal });
}

/**
 * @param {Request} request
 * @param {AbortSignal} signal
 */
async function dial(request, signal) {
  const { socket, outcome } = await connect(request, signal);
  // The read has a budget of its own, since a call whose time has run out may still connect.
  return within(request.timeoutMs && Math.max(request.timeoutMs, 10_000), async (reading) => {
    let text = "";
    for await (const chunk of addAbortSignal(reading, socket.setEncoding("utf8"))) {
      text += chunk;
      if (text.includes("\n")) return { greeting: text.slice(0, text.indexOf("\n")), outcome };
    }
    throw new Error("the connection ended before its greeting");
  });
}

/** @type {Record<string, (request: Request) => unknown>} */
const ops = {
  open: (request) => serve(request.name, (server) => solosock.openListener(server, request.path, options(request))),
  close: () => close(latest(service, "listener")),
  drain: () => latest(service, "listener").listener.drain(),
  lock: ({ path }) => keep(solosock.tryLock(path)),
  listen: (request) => serve(request.name, (server) => latest(lock, "lock").listen(server, options(request)), lock),
  "clear-stale": () => ({ removed: latest(lock, "lock").clearStale() }),
  unlock: () => {
    for (const each of opened.services) if (each.lock === lock) each.hangUp();
    return latest(lock, "lock").close();
  },
  inspect: ({ path }) => {
    const status = solosock.inspect(path);
    return { ...status, owner: describe(status.owner), heir: status.heir ?? 0 };
  },
  wait: (request) =>
    within(request.timeoutMs, (signal) =>
      serve(request.name, (server) => solosock.waitListener(server, request.path, options(request, signal))),
    ),
  "wait-lock": ({ path, timeoutMs }) =>
    within(timeoutMs, async (signal) => keep(await solosock.waitLock(path, { signal }))),
  "take-over": (request) =>
    within(request.timeoutMs, async (signal) => keep(await solosock.takeOver(request.path, options(request, signal)))),
  stop: ({ path, timeoutMs, killAfterMs }) =>
    within(timeoutMs, (signal) => solosock.stop(path, { signal, killAfter: killAfterMs })),
  guard: () => guard(latest(service, "listener")),
  "guard-failure": () => guardFailure(latest(guarding, "guard")),
  "runtime-path": ({ app }) => ({ path: solosock.runtimePath(app ?? "") }),
  dial: (request) => within(request.timeoutMs, (signal) => dial(request, signal)),
  chdir: ({ path }) => process.chdir(path),
};

/** @param {object} reply */
function send(reply) {
  process.stdout.write(`${JSON.stringify(reply)}\n`);
}

/** @param {Request} request */
async function answer(request) {
  const { op } = request;
  try {
    const run = Object.hasOwn(ops, op) ? ops[op] : undefined;
    send({ op, ok: true, ...Object(await latest(run, `op "${op}"`)({ ...request, path: request.path ?? "" })) });
  } catch (error) {
    const { code, owner } = error instanceof solosock.SolosockError ? error : { code: "peer", owner: undefined };
    send({ op, ok: false, code, message: /** @type {Error} */ (error).message, owner: describe(owner) });
  }
}

/**
 * @param {string} line
 * @returns {Request}
 */
function parse(line) {
  try {
    return { op: "", ...JSON.parse(line) };
  } catch {
    return { op: "", path: "", name: "" };
  }
}

/** Answers requests until input ends or SIGTERM comes, and then abandons any wait. */
async function converse() {
  // The suite may stop reading before the last wait has been answered.
  process.stdout.on("error", () => {});
  const requests = createInterface({ input: process.stdin });
  terminated.then(() => {
    requests.close();
    process.stdin.destroy();
  });
  const claims = ["access", "lock", "record", "codes", "queue", "guard", "handover", "client"];
  send({ op: "hello", ok: true, pid: process.pid, claims });

  /** @type {Promise<void>[]} */
  const running = [];
  for await (const line of requests) {
    const request = parse(line);
    const answered = answer(request);
    if (["wait", "wait-lock", "take-over", "stop", "dial"].includes(request.op)) running.push(answered);
    else if (request.op !== "guard" && request.op !== "guard-failure") await answered;
  }
  abandonWaits();
  await Promise.all(running);
}

/** @param {Request} request */
async function beDaemon(request) {
  let abandoned = false;
  terminated.then(() => {
    abandoned = true;
    abandonWaits();
  });
  try {
    await latest(["open", "wait"].includes(request.op) ? ops[request.op] : undefined, "open or wait request")(request);
    await terminated;
  } catch (error) {
    if (abandoned) return;
    console.error(/** @type {Error} */ (error).message);
    process.exitCode = 1;
  }
}

function abandonWaits() {
  for (const wait of waits) wait.abort();
}

// The handler stays, so a repeated signal cannot cut the close short. Node drops it on its own way
// out, where a late signal would kill the process. It does not in process.exit.
const terminated = new Promise((resolve) => process.on("SIGTERM", resolve));
terminated.then(() => process.once("beforeExit", () => process.exit()));
await (process.argv[2] === undefined ? converse() : beDaemon(parse(process.argv[2])));

// No process.exit here: whatever the library leaves running shows up as a peer that does not end.
await Promise.allSettled(opened.services.map(close));
await Promise.allSettled(opened.locks.map((each) => each.close()));
