import { globSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { asScripts } from "../../scripts/bundle/scripts.js";
import { createMachine } from "./machine.ts";

test("the host keeps its compiled code, and runs its own text whatever the cache holds", async () => {
  const machine = createMachine();
  const env = { NODE_COMPILE_CACHE: machine.path("compiled") };
  const run = async () => (await machine.run(process.execPath, [machine.path("out/main.js")], { env })).stdout;

  await build({
    entryPoints: [machine.write("main.js", 'console.log("mango");')],
    outdir: machine.path("out"),
    plugins: [asScripts],
  });

  expect(await run()).toBe("mango\n");
  const [cache] = globSync(machine.path("compiled/**/entry.js.cache"));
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
