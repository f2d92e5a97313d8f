// Faults staged through one path's own System. The replay stages those that show from outside.

import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect, tryLock } from "solosock";
import { open } from "../dist/open.js";
import { SocketPath } from "../dist/path.js";
import { Queue } from "../dist/queue.js";
import { Ticket } from "../dist/ticket.js";
import { named, scratch } from "./support.mjs";

test("a failure in closing is reported once, and the later steps still run", async (t) => {
  const path = new SocketPath(scratch(t));
  const listener = await open(path, named("A"));
  t.mock.method(path.sys, "unlink", () => assert.fail("not today"));
  await assert.rejects(listener.close(), { message: `removing socket ${path.abs}: not today` });
  await listener.close();
  assert.equal(inspect(path.abs).socket, "stale");
  await tryLock(path.abs).close();
});

// 1. B reads the time of A's ticket.  2. B stalls for an hour, while A keeps touching it.  3. B judges.
test("a tester's own stall does not make a live waiter look hung", (t) => {
  const path = new SocketPath(scratch(t));
  const queue = new Queue(path);
  const a = Ticket.enter(new Queue(new SocketPath(path.abs)));
  const [entry] = queue.scan();
  let now = queue.stat(entry).mtimeMs;
  t.mock.method(Date, "now", () => now);
  const openFile = path.sys.open.bind(path.sys);
  t.mock.method(path.sys, "open", (...args) => {
    now += 3_600_000;
    return openFile(...args);
  });
  assert.equal(queue.test(entry, { sweep: true }), true);
  assert.equal(queue.test(entry, { sweep: true }), false, "untouched since, it is hung");
  a.leave();
});
