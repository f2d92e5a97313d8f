// A command that starts, upgrades and stops its own daemon. The daemon counts its visitors, and
// exits after ten idle seconds. It is the twin of examples/ondemand, and each uses the other's daemon.
//
//   make -C ts-addon example
//   node examples/node/ondemand          visits the daemon
//   node examples/node/ondemand status   says whether it runs
//   node examples/node/ondemand stop     ends it
//
// All that manages the daemon is in glue.ts. To try an upgrade, set ONDEMAND_VERSION=2.

import { fileURLToPath } from "node:url";
import type { Status } from "solosock";
import { connect, daemon, socketPath, status, stop } from "./glue.js";
import { greeter, visit } from "./protocol.js";
import { toNumber, version } from "./version.js";

const idleMs = 10_000;

async function run(subcommand: string | undefined): Promise<void> {
  if (toNumber(version) < 1) {
    throw new Error(`invalid version ${JSON.stringify(version)}: give a whole number from 1 up`);
  }
  const path = socketPath();
  const signal = AbortSignal.timeout(30_000);
  switch (subcommand) {
    case undefined:
      return visit((await connect(path, fileURLToPath(import.meta.url), signal)).socket);
    case "daemon":
      return daemon(path, greeter(), idleMs);
    case "status":
      return console.log(describe(status(path)));
    case "stop":
      return stop(path, { signal });
    default:
      throw new Error(`unknown subcommand ${JSON.stringify(subcommand)}: give status, stop or none`);
  }
}

function describe({ socket, owner }: Status): string {
  if (socket !== "live") return "not running";
  return owner ? `running: pid ${owner.pid}, version ${owner.version ?? "unknown"}` : "running";
}

run(process.argv[2]).catch((error: Error) => {
  console.error(`ondemand: ${error.message}`);
  process.exitCode = 1;
});
