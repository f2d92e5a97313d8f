// Times open and close, in interleaved batches. Prints nanoseconds as JSON.
import { createServer } from "node:net";
import { openListener } from "../../ts-addon/dist/index.js";
import { lockAndListen } from "./proper-lockfile.mjs";

const [rounds, batch] = [200, 50];
const dir = process.argv[2];
const arms = Object.entries({
  properLockfile: async () => (await lockAndListen(`${dir}/a`, 0))(),
  solosock: async () => (await openListener(createServer(), `${dir}/b`)).close(),
});

/** @type {Record<string, number[]>} */
const samples = {};
for (let round = -20; round < rounds; round++) {
  for (const [name, work] of arms.reverse()) {
    const start = performance.now();
    for (let i = 0; i < batch; i++) await work();
    const took = Math.round(((performance.now() - start) * 1e6) / batch);
    samples[name] = round < 0 ? [] : [...(samples[name] ?? []), took];
  }
}
console.log(JSON.stringify(samples));
