import assert from "node:assert/strict";
import { test } from "node:test";
import { searchLocks } from "../dist/sys/proclocks.js";

test("a missing line in /proc/locks means free only if the table is whole", () => {
  const id = { dev: 0x110300n | 0x2cn, ino: 131n }; // major 0x103, minor 0x12c
  const initial = 4026531836n;
  const line = (file, type = "FLOCK") => `1: ${type}  ADVISORY  WRITE 42 ${file} 0 EOF\n`;
  const long = (n) => line(`08:01:${n}`).repeat(60);
  const search = (pidns, ...tables) =>
    searchLocks(id, pidns, { readLocks: () => tables.shift() ?? assert.fail(), mountDevice: () => undefined });

  assert.deepEqual(search(1n, line("103:12c:131")), { lock: "held", pid: 42 });
  assert.equal(search(initial, line("103:12c:131", "-> FLOCK") + line("103:12c:131", "POSIX")).lock, "free");
  assert.equal(search(1n, "").lock, "unknown");
  assert.equal(search(initial).lock, "unknown");
  assert.equal(search(initial, line("00:2a:131")).lock, "unknown");
  assert.equal(search(initial, long(1), long(2), long(2)).lock, "free");
  assert.equal(search(initial, long(1), long(2), long(3), long(4), long(4)).lock, "unknown");
});
