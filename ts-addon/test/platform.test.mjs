// Systems that these tests do not run on, staged by replacing what Node reports.

import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { lock, release } from "../dist/lockfile.js";
import { ownerOf, ownRecord } from "../dist/owner.js";
import { SocketPath } from "../dist/path.js";
import { hostTarget } from "../dist/sys/target.js";
import { scratch } from "./support.mjs";

function pretend(t, platform) {
  const real = process.platform;
  Object.defineProperty(process, "platform", { value: platform });
  t.after(() => Object.defineProperty(process, "platform", { value: real }));
}

for (const [library, libc] of [
  ["/lib/ld-musl-x86_64.so.1", "musl"],
  ["/usr/lib/x86_64-linux-musl/libc.so", "musl"],
  ["/usr/lib/x86_64-linux-gnu/libc.so.6", "glibc"],
  ["/usr/lib64/libc-2.17.so (deleted)", "glibc"],
]) {
  test(`a process that has mapped ${library} uses ${libc}`, (t) => {
    pretend(t, "linux");
    t.mock.method(fs, "readFileSync", () => `7f00-7f10 r-xp 00000000 fe:00 131   ${library}\n`);
    assert.equal(hostTarget(), `linux-${process.arch}-${libc}`);
  });
}

for (const field of ["dev", "ino"]) {
  test(`a lock can be had when ${field} has its top bit set`, (t) => {
    const path = new SocketPath(scratch(t));
    const withTopBit = (read, as) => (file, options) => {
      const info = read(file, options);
      return Object.assign(info, { [field]: as(64, info[field] | (1n << 63n)) });
    };
    t.mock.method(fs, "lstatSync", withTopBit(fs.lstatSync, BigInt.asIntN));
    t.mock.method(path.sys, "fstat", withTopBit(path.sys.fstat.bind(path.sys), BigInt.asUintN));
    const file = lock(path);
    assert.ok(file.id[field] >= 1n << 63n);
    release(file);
  });
}

test("a Mac's owner stays alive when the host is renamed", (t) => {
  pretend(t, "darwin");
  assert.equal(ownerOf({ ...ownRecord(), host: "an-earlier-name" }).liveness, "alive");
});
