// The usual recipe in Node: under proper-lockfile, with its defaults, remove the path and listen.
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import lockfile from "proper-lockfile";

const path = process.argv[2];
const release = await lockfile.lock(path, { realpath: false });
rmSync(path, { force: true });
const server = createServer((client) => client.on("error", () => {}).end(`${process.pid}\n`)).listen(path);
process.on("SIGTERM", () => server.close(release));
