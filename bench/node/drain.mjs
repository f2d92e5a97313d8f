// Times a handover with 50 and with 500 waiting. They share this process, since 500
// Node processes need over 20 GB. Prints nanoseconds as JSON.
import assert from "node:assert";
import { readdirSync } from "node:fs";
import { createServer } from "node:net";
import { setTimeout } from "node:timers/promises";
import { openListener, waitListener } from "../../ts-addon/dist/index.js";

const path = `${process.argv[2]}/node`;

/** @param {number} waiters */
async function handover(waiters) {
  const holder = await openListener(createServer(), path);
  const turns = [];
  let served = 0;
  for (let place = 0; place < waiters; place++) {
    turns.push(
      waitListener(createServer(), path).then((listener) => {
        assert.equal(place, served++, "served out of order");
        return listener.close();
      }),
    );
    do await setTimeout(1);
    while (readdirSync(`${path}.queue`).length <= place);
  }
  await setTimeout(1000);
  const start = performance.now();
  await Promise.all([holder.close(), ...turns]);
  return Math.round(((performance.now() - start) * 1e6) / waiters);
}

/** @type {{ 50: number[], 500: number[] }} */
const samples = { 50: [], 500: [] };
for (let round = 0; round < 3; round++) {
  samples[50].push(await handover(50));
  samples[500].push(await handover(500));
}
console.log(JSON.stringify(samples));
