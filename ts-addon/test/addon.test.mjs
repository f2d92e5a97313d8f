import assert from "node:assert/strict";
import { closeSync, fstatSync, openSync } from "node:fs";
import { constants } from "node:os";
import { test } from "node:test";
import { loadAddon } from "../dist/sys/addon.js";
import { filesBeside, scratch } from "./support.mjs";

const addon = loadAddon("");

test("every argument of every call is checked", (t) => {
  const path = scratch(t);
  const fd = addon.open(`${path}.lock`, "create");
  const valid = {
    open: [path, "create"],
    close: [fd],
    flock: [fd, "shared"],
    isLocked: [fd],
    fstat: [fd],
    readStart: [fd, 1],
    writeStart: [fd, "x"],
    truncate: [fd],
    touch: [fd],
    lchmod: [path, 0o600],
    socket: [],
    bind: [fd, path],
    connect: [path, "stream"],
    dial: [path],
    listen: [fd],
    shutdown: [fd],
    accept: [fd],
    peer: [fd, "uid"],
    send: [fd, "x", fd],
    receive: [fd],
    streamName: [fd],
    ...(process.platform === "linux" && {
      pidfdOpen: [1],
      pidfdSignal: [fd, "SIGTERM"],
      inotify: [],
      watch: [fd, path, () => {}],
      unwatch: [fd],
    }),
    lend: [fd, path],
    settle: [],
    reclaim: [fd, path],
    hasQueued: [fd],
    withholding: [() => ({})],
    groupId: ["root"],
    userName: [0],
    strerror: [1],
  };
  assert.deepEqual(Object.keys(addon).sort(), Object.keys(valid).sort());
  const neither = [undefined, null, {}, [], true, 1n, Symbol()];
  const bad = {
    function: [...neither, 1, "x"],
    number: [...neither, "1", -1, 0.5, Number.NaN, Number.POSITIVE_INFINITY, 2 ** 32 + fd],
    string: [...neither, 1, "", `${path}\0x`, "x".repeat(10_000), Buffer.from(path)],
  };
  for (const [name, args] of Object.entries(valid)) {
    args.forEach((arg, i) => {
      const refusal = { name: "TypeError", message: new RegExp(`^${name}: argument ${i + 1} must be`) };
      assert.throws(() => addon[name](...args.slice(0, i)), refusal);
      for (const value of bad[typeof arg]) assert.throws(() => addon[name](...args.with(i, value)), refusal);
    });
  }
  assert.throws(() => addon.flock(fd, "blocking"), TypeError);
  assert.throws(() => addon.lchmod(path, 0o4755), TypeError);
  assert.throws(() => addon.readStart(fd, 8193), TypeError);
  assert.deepEqual(filesBeside(path), ["s.lock"]);
  assert.equal(addon.close(fd), 0);
});

test("an address is never cut short", (t) => {
  const path = scratch(t);
  const limit = process.platform === "linux" ? 107 : 103;
  const fd = addon.socket();
  assert.throws(() => addon.bind(fd, `${path.padEnd(limit - 1, "x")}é`), TypeError);
  assert.deepEqual(filesBeside(path), []);
  assert.equal(addon.bind(fd, path.padEnd(limit, "x")), 0);
  assert.equal(addon.close(fd), 0);
});

test("a descriptor that is somebody else's is left alone", (t) => {
  const path = scratch(t);
  const fd = addon.open(path, "create");
  addon.close(fd);
  const other = openSync(path, "r");
  for (const number of [fd, other]) assert.throws(() => addon.close(number), TypeError);
  assert.equal(addon.reclaim(other, path), -constants.errno.EBADF);
  assert.ok(fstatSync(other).isFile());
  closeSync(other);
});
