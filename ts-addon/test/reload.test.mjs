// Runs the manual's recipe for reloading inside one process. scripts/test-runtimes.sh sets BUN.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { ask, example, packageDir, run, scratch, underLoad, until } from "./support.mjs";

/** Saves the recipe, changed to answer with its edition. */
function save(path, edition) {
  const source = example("Reloading inside one process", path)
    .replace('"solosock"', JSON.stringify(join(packageDir, "dist/index.js")))
    .replace('"hello\\n"', `"${edition}"`);
  writeFileSync(`${path}.mjs`, source);
}

async function reloadUnderLoad(path, reload) {
  const answers = await underLoad(
    () => ask(path),
    async (seen) => {
      await until(() => seen.has("0"));
      for (let edition = 1; edition <= 10; edition++) {
        save(path, edition);
        reload(edition);
        await until(() => seen.has(`${edition}`));
      }
    },
  );
  assert.equal(answers.size, 11, [...answers].join());
}

test("importing the module again fails no request", async (t) => {
  const path = scratch(t);
  save(path, 0);
  const source = `
      import { createInterface } from "node:readline";
      for await (const edition of createInterface(process.stdin)) await import(process.argv[1] + ".mjs?" + edition);`;
  const daemon = run(t, source, path);
  daemon.stdin.write("0\n");
  assert.equal(await daemon.line(), "listening");
  await reloadUnderLoad(path, (edition) => daemon.stdin.write(`${edition}\n`));
});

test("bun --hot fails no request", { skip: !process.env.BUN && "BUN does not name a Bun" }, async (t) => {
  const path = scratch(t);
  save(path, 0);
  const daemon = spawn(process.env.BUN, ["--hot", `${path}.mjs`], {
    cwd: dirname(path),
    stdio: ["ignore", "pipe", "inherit"],
  });
  t.after(() => daemon.kill("SIGKILL"));
  await once(daemon.stdout, "data");
  await reloadUnderLoad(path, () => {});
});
