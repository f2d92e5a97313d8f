// Compiles the addon into prebuilds/TARGET/solosock.node.
//
//   node build.mjs         for this machine, with $CC or cc, unless it is up to date and loads
//   node build.mjs --all   for every released target, with zig

import { spawnSync } from "node:child_process";
import { mkdirSync, renameSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { binaryPath, hostTarget } from "../dist/sys/target.js";

const here = dirname(fileURLToPath(import.meta.url));
const sources = ["addon.c", "call.c", "files.c", "handover.c", "names.c", "owned.c", "sockets.c", "spawn.c", "watch.c"];
const zigTargets = {
  "linux-x64-glibc": "x86_64-linux-gnu.2.17",
  "linux-arm64-glibc": "aarch64-linux-gnu.2.17",
  "linux-x64-musl": "x86_64-linux-musl",
  "linux-arm64-musl": "aarch64-linux-musl",
  "darwin-x64": "x86_64-macos.11.0",
  "darwin-arm64": "aarch64-macos.11.0",
};

/** @returns {string} the directory of node_api.h */
function headers() {
  try {
    return createRequire(import.meta.url)("node-api-headers").include_dir;
  } catch {
    // An installed package has no development dependencies, but Node ships the same files.
    return join(dirname(process.execPath), "../include/node");
  }
}

/**
 * @param {string} target
 * @param {string[]} compiler
 */
function compile(target, [command = "cc", ...args]) {
  const output = binaryPath(target);
  // A running process has the old file mapped, so it is replaced and not rewritten.
  const scratch = `${output}.new`;
  mkdirSync(dirname(output), { recursive: true });
  args.push("-std=c11", "-O2", "-Wall", "-Wextra", "-shared", "-fPIC", "-pthread", "-fvisibility=hidden");
  if (target.startsWith("darwin")) {
    args.push("-Wl,-undefined,dynamic_lookup", "-Wl,-install_name,solosock.node");
  }
  args.push("-isystem", headers(), "-o", scratch, ...sources);
  const { status, error } = spawnSync(command, args, { cwd: here, stdio: ["ignore", 2, 2] });
  if (status !== 0) {
    console.error(`cannot build the addon for ${target} with ${command}: ${error?.message ?? "see above"}`);
    process.exit(1);
  }
  renameSync(scratch, output);
}

/** @param {string} target */
function isUpToDate(target) {
  const built = statSync(binaryPath(target), { throwIfNoEntry: false })?.mtimeMs ?? -1;
  return [...sources, "call.h", "owned.h"].every((name) => statSync(join(here, name)).mtimeMs <= built);
}

/**
 * A binary from another machine may need a later C library.
 * @param {string} target
 */
function loads(target) {
  try {
    return Boolean(createRequire(import.meta.url)(binaryPath(target)));
  } catch {
    return false;
  }
}

if (process.argv.includes("--all")) {
  for (const [target, triple] of Object.entries(zigTargets)) {
    compile(target, ["zig", "cc", "-target", triple, "-Werror", "-s"]);
  }
} else if (!isUpToDate(hostTarget()) || !loads(hostTarget())) {
  // Skipping also keeps `npm pack` from replacing a portable prebuild with this machine's.
  compile(hostTarget(), (process.env.CC || "cc").trim().split(/\s+/));
}
