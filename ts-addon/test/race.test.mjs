// Interleavings staged between two system calls, through one path's own System.

import assert from "node:assert/strict";
import fs from "node:fs";
import { constants } from "node:os";
import { test } from "node:test";
import { inspect, tryLock } from "solosock";
import { bind, discard } from "../dist/bind.js";
import { PathLock } from "../dist/lock.js";
import { acquire } from "../dist/lockfile.js";
import { SocketPath } from "../dist/path.js";
import { Queue } from "../dist/queue.js";
import { Ticket } from "../dist/ticket.js";
import { ask, filesBeside, leaveStale, named, nobodyLooksHung, openDescriptors, scratch, stage } from "./support.mjs";

const open = async (path, mode = 0o600) => PathLock.open(path, acquire(path), named("B"), { mode });
const systemError = (code) => Object.assign(new Error(code), { code, errno: -constants.errno[code] });

// 1. B opens the lock file.  2. A cleaner deletes it.  3. A locks a new one.  4. B locks the old one.
test("a lock file replaced between open and flock", async (t) => {
  const path = new SocketPath(scratch(t));
  let a;
  stage(path, "flock", (count) => {
    if (count > 1) return;
    fs.unlinkSync(path.lockName);
    a = tryLock(path.abs);
  });
  await assert.rejects(open(path), { code: "locked" });
  await a.close();
});

test("a lock file that keeps being replaced is given up after eight rounds", async (t) => {
  const path = new SocketPath(scratch(t));
  const before = openDescriptors();
  const remove = t.mock.fn(() => fs.unlinkSync(path.lockName));
  stage(path, "flock", remove);
  await assert.rejects(open(path), { message: `checking lock ${path.lockName}: it keeps being replaced` });
  assert.equal(remove.mock.callCount(), 8);
  assert.equal(openDescriptors(), before);
});

// 1. B sees a stale socket.  2. It is deleted before B's next call.
for (const [call, nth] of [
  ["connect", 1],
  ["connect", 2],
  ["unlink", 1],
]) {
  test(`a stale socket that vanishes before ${call} ${nth}`, async (t) => {
    const path = new SocketPath(scratch(t));
    await leaveStale(path.abs);
    stage(path, call, (count) => count === nth && fs.unlinkSync(path.abs));
    const listener = await open(path);
    assert.equal(listener.replacedStale, false);
    assert.equal(await ask(path.abs), "B");
    await listener.close();
  });
}

// 1. B finds nothing at the path.  2. A foreign server binds it.  3. B binds.
test("a foreign server that binds after the probe", async (t) => {
  const path = new SocketPath(scratch(t));
  const server = named("foreign");
  stage(path, "bind", () => server.listen(path.abs));
  await assert.rejects(open(path), { code: "live" });
  assert.equal(await ask(path.abs), "foreign");
  await tryLock(path.abs).close();
  server.close();
});

// 1. B binds.  2. The kernel lacks fchmodat2.  3. The socket becomes a symlink.  4. B falls back.
test("the chmod fallback follows no symlink", async (t) => {
  const path = new SocketPath(scratch(t));
  const victim = `${path.abs}.data`;
  fs.writeFileSync(victim, "", { mode: 0o600 });
  stage(path, "lchmod", () => {
    fs.unlinkSync(path.abs);
    fs.symlinkSync(victim, path.abs);
    throw systemError("ENOSYS");
  });
  await assert.rejects(open(path, 0o666), { message: `setting mode of ${path.abs}: it was replaced` });
  assert.equal(fs.statSync(victim).mode & 0o777, 0o600);
  assert.ok(fs.lstatSync(path.abs).isSymbolicLink());
});

test("a socket that is bound but not listening is live", (t) => {
  const path = new SocketPath(scratch(t));
  const socket = bind(path, { mode: 0o600 });
  assert.equal(inspect(path.abs).socket, "live");
  discard(path, socket);
});

test("a failure in closing is reported once, and the later steps still run", async (t) => {
  const path = new SocketPath(scratch(t));
  const listener = await open(path);
  stage(path, "unlink", () => {
    throw systemError("EACCES");
  });
  await assert.rejects(listener.close(), { message: `removing socket ${path.abs}: permission denied` });
  await listener.close();
  assert.equal(inspect(path.abs).socket, "stale");
  await tryLock(path.abs).close();
});

// 1. B creates its doorway.  2. Before B's next call, A takes it for dead or hung and removes it.
for (const call of ["flock", "rename"]) {
  test(`a waiter whose doorway is swept before its ${call} starts over`, (t) => {
    const path = new SocketPath(scratch(t));
    const queue = new Queue(path);
    stage(path, call, (count) => count === 1 && fs.rmSync(queue.dir, { recursive: true }));
    const ticket = Ticket.enter(queue);
    assert.equal(ticket.renew(), true);
    assert.deepEqual(
      queue.scan().map(({ order }) => order),
      [1],
    );
    ticket.leave();
    assert.deepEqual(filesBeside(path.abs), []);
  });
}

// 1. A picks order 1 in its doorway.  2. B enters, and also picks 1.  3. B looks.  4. A renames.
test("nobody passes a waiter that is still in its doorway", (t) => {
  const path = new SocketPath(scratch(t));
  nobodyLooksHung(t);
  let b;
  let passed;
  stage(path, "rename", () => {
    b = Ticket.enter(new Queue(new SocketPath(path.abs)));
    passed = b.isFirst();
  });
  const a = Ticket.enter(new Queue(path));
  assert.equal(passed, false);
  assert.deepEqual([a.isFirst(), b.isFirst()].sort(), [false, true]);
  a.leave();
  b.leave();
});

// 1. B reads the time of A's ticket.  2. B stalls for an hour, while A keeps touching it.  3. B judges.
test("a tester's own stall does not make a live waiter look hung", (t) => {
  const path = new SocketPath(scratch(t));
  const queue = new Queue(path);
  const a = Ticket.enter(new Queue(new SocketPath(path.abs)));
  const [entry] = queue.scan();
  let now = queue.stat(entry).mtimeMs;
  t.mock.method(Date, "now", () => now);
  stage(path, "open", () => {
    now += 3_600_000;
  });
  assert.equal(queue.test(entry, { sweep: true }), true);
  assert.equal(queue.test(entry, { sweep: true }), false, "untouched since, it is hung");
  a.leave();
});
