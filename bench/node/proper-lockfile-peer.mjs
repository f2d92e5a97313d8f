// As much of a peer as the takeover benchmark needs.
import { createInterface } from "node:readline";
import { lockAndListen } from "./proper-lockfile.mjs";

let close = async () => {};
console.log(JSON.stringify({ op: "hello", ok: true }));
for await (const line of createInterface({ input: process.stdin })) {
  const { op, path } = JSON.parse(line);
  if (op === "close") await close();
  else close = await lockAndListen(path, 1000);
  console.log(JSON.stringify({ op, ok: true }));
}
