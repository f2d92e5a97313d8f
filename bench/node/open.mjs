// Times open and close, in interleaved batches. Prints nanoseconds as JSON.
import { once } from "node:events";
import { rmSync } from "node:fs";
import { createServer } from "node:net";
import lockfile from "proper-lockfile";
import { openListener } from "../../ts-addon/dist/index.js";

const [rounds, batch] = [200, 50];
const dir = process.argv[2];
const arms = Object.entries({
  properLockfile: async () => {
    const release = await lockfile.lock(`${dir}/a`, { realpath: false });
    rmSync(`${dir}/a`, { force: true });
    const server = createServer().listen(`${dir}/a`);
    await once(server, "listening");
    await once(server.close(), "close");
    await release();
  },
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
