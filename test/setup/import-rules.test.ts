import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createMachine, repository } from "./machine.ts";

const piAi = "@earendil-works/pi-ai";

/** A file, what it holds, and the rule that it breaks. */
const files = [
  ["src/host/target.ts", "export type T = 1; export const value: T = 1;"],
  ["src/worker/target.ts", "export const value = 1;"],
  ["src/testkit/target.ts", 'import "node:sqlite";'],
  ["src/protocol/target.ts", "export const value = 1;"],
  ["src/client/fine.tsx", 'import { value } from "../protocol/target.ts"; export const view = <p>{value}</p>;'],
  ["src/host/types.ts", `import type { Model } from "${piAi}"; export type M = Model;`],
  ["src/host/models/fine.ts", `import "${piAi}";`],
  ["src/host/base/locks.ts", 'import "node:sqlite";'],
  ["src/protocol/a.ts", 'import type { T } from "../host/target.ts";', "protocol-imports-no-other-part"],
  ["src/client/a.tsx", 'import "../host/target.ts"; export const view = <p />;', "client-imports-only-protocol"],
  ["src/worker/a.ts", 'export { value } from "../host/target.ts";', "worker-imports-only-protocol"],
  ["src/host/a.ts", 'import "../worker/target.ts";', "worker-runs-in-its-own-process"],
  ["src/host/b.ts", 'import "@earendil-works/pi-coding-agent";', "only-worker-imports-pi-coding-agent"],
  ["src/host/c.ts", `await import("${piAi}/api/openai-completions.lazy");`, "only-models-calls-providers"],
  ["src/host/d.ts", `import { type Model, createProvider } from "${piAi}";`, "only-models-calls-providers"],
  ["src/host/e.ts", `import type { Model } from "${piAi}"; await import("${piAi}");`, "only-models-calls-providers"],
  ["src/host/f.ts", 'import { DatabaseSync } from "node:sqlite";', "only-store-imports-sqlite"],
  ["src/cli/a.ts", 'import "../testkit/target.ts";', "testkit-is-not-shipped"],
  ["src/host/g.ts", 'import "./h.ts";', "no-cycles"],
  ["src/host/h.ts", 'import "./g.ts";'],
  ["src/host/i.ts", 'import "./missing.ts";', "imports-resolve"],
  ["bin/a.js", 'import "zod";', "launcher-needs-only-node"],
];

test("each import rule catches what it forbids and nothing else", async () => {
  const machine = createMachine([".dependency-cruiser.js", "package.json", "tsconfig.json"]);
  const cruiser = join(repository, "node_modules/dependency-cruiser/bin/dependency-cruiser.mjs");

  symlinkSync(join(repository, "node_modules"), machine.path("app/node_modules"));
  for (const [name, content] of files) {
    machine.write(`app/${name}`, content);
  }

  const { code, stdout } = await machine.run(process.execPath, [cruiser, "src", "bin"], { cwd: machine.path("app") });
  const reported = [...stdout.matchAll(/error (\S+): (\S+)/g)].map(([, rule, name]) => `${name} ${rule}`);
  const expected = files.filter(([, , rule]) => rule).map(([name, , rule]) => `${name} ${rule}`);

  expect(reported.sort()).toEqual(expected.sort());
  expect(code).not.toBe(0);
});
