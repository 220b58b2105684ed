import { readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { asScripts } from "../../scripts/bundle/scripts.js";
import { createMachine } from "./machine.ts";

test("a worker writes compiled code only when told, and runs its own text whatever the cache holds", async () => {
  const machine = createMachine();
  const cache = machine.path("out/entry.js.cache");
  const run = async (...args) => (await machine.run(process.execPath, [machine.path("out/main.js"), ...args])).stdout;

  await build({
    entryPoints: [machine.write("main.js", 'console.log("mango");')],
    outdir: machine.path("out"),
    plugins: [asScripts("worker")],
  });

  expect(await run()).toBe("mango\n");
  expect(machine.lines("out/entry.js.cache")).toEqual([]);

  await run("--write-cache");
  const whole = readFileSync(cache);
  const altered = Buffer.from(whole.toString("latin1").replace("mango", "wrong"), "latin1");
  expect(altered).not.toEqual(whole);

  for (const content of [altered, whole.subarray(0, 3), whole]) {
    writeFileSync(cache, content);
    expect(await run()).toBe("mango\n");
  }

  // V8 itself would take the cache for any text of the same length.
  machine.write("out/entry.js", machine.read("out/entry.js").replace("mango", "later"));
  expect(await run()).toBe("later\n");
});
