import assert from "node:assert/strict";
import { test } from "node:test";
import { SocketPath } from "../dist/path.js";
import { holds, mountDevice, searchLocks } from "../dist/sys/proclocks.js";
import { scratch } from "./support.mjs";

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

test("a line with the mount's device counts, unless its holder has other files open", () => {
  const search = (mountDevice, holds) =>
    searchLocks({ dev: 24n, ino: 131n }, 4026531836n, {
      readLocks: () => "1: FLOCK  ADVISORY  WRITE 42 00:17:131 0 EOF\n",
      mountDevice: () => mountDevice,
      holds: () => holds,
    });
  assert.deepEqual(search("0:23", true), { lock: "held", pid: 42 });
  assert.deepEqual(search("0:23", undefined), { lock: "held", pid: 42 });
  assert.deepEqual(search("0:23", false), { lock: "unknown" });
  assert.deepEqual(search("0:17", true), { lock: "unknown" });
});

test("/proc gives a file's mount and its holders", { skip: process.platform !== "linux" && "needs /proc" }, (t) => {
  const { sys, abs } = new SocketPath(scratch(t));
  const fd = sys.open(abs, "create");
  const id = sys.fstat(fd);
  assert.equal(holds(process.pid, id), true);
  sys.close(fd);
  assert.equal(holds(process.pid, id), false);
  assert.equal(holds(0, id), undefined);

  // procfs has one device, whatever filesystem the tests are on.
  const onProc = sys.open("/proc/self/status", "path");
  const { dev } = sys.fstat(onProc);
  assert.equal(mountDevice(onProc), `0:${(dev & 0xffn) | ((dev >> 12n) & 0xfff00n)}`);
  sys.close(onProc);
});
