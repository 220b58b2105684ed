import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createMachine, repository } from "./machine.ts";

const piAi = "@earendil-works/pi-ai";

/** A file, what it holds, and the rule that it breaks. */
const files = [
  ["src/host/tools/target.ts", "export type T = 1; export const value: T = 1;"],
  ["src/extensions/target.ts", "export const value = 1;"],
  ["src/testkit/target.ts", 'import "node:sqlite";'],
  ["src/protocol/target.ts", "export const value = 1;"],
  [
    "src/client/views/fine.tsx",
    'import { value } from "../../protocol/target.ts"; export const view = <p>{value}</p>;',
  ],
  ["src/host/tools/types.ts", `import type { Model } from "${piAi}"; export type M = Model;`],
  ["src/host/models/fine.ts", `import "${piAi}";`],
  ["src/host/base/locks.ts", 'import "node:sqlite";'],
  ["src/protocol/a.ts", 'import type { T } from "../host/tools/target.ts";', "protocol-imports-no-other-part"],
  [
    "src/client/views/a.tsx",
    'import "../../host/tools/target.ts"; export const view = <p />;',
    "client-imports-only-protocol",
  ],
  ["src/extensions/a.ts", 'export { value } from "../host/tools/target.ts";', "extensions-import-only-protocol"],
  ["src/host/tools/a.ts", 'import "../../extensions/target.ts";', "extensions-run-in-their-own-process"],
  [
    "src/host/tools/b.ts",
    'import "@earendil-works/pi-coding-agent";',
    "the-host-takes-pi-coding-agent-through-one-file",
  ],
  ["src/host/tools/c.ts", `await import("${piAi}/api/openai-completions.lazy");`, "only-models-calls-providers"],
  ["src/host/tools/d.ts", `import { type Model, createProvider } from "${piAi}";`, "only-models-calls-providers"],
  [
    "src/host/tools/e.ts",
    `import type { Model } from "${piAi}"; await import("${piAi}");`,
    "only-models-calls-providers",
  ],
  ["src/host/tools/f.ts", 'import { DatabaseSync } from "node:sqlite";', "only-store-imports-sqlite"],
  ["src/cli/a.ts", 'import "../testkit/target.ts";', "testkit-is-not-shipped"],
  ["src/host/tools/g.ts", 'import "./h.ts";', "no-cycles"],
  ["src/host/tools/h.ts", 'import "./g.ts";'],
  ["src/host/tools/i.ts", 'import "./missing.ts";', "imports-resolve"],
  ["src/host/broker/fine.ts", 'import "../tools/target.ts";'],
  ["src/host/store/a.ts", 'import type { T } from "../tools/target.ts";', "layers-import-downwards"],
  ["src/host/host.ts", "export type Host = 1;"],
  ["src/host/server/fine.ts", 'import type { Host } from "../host.ts";'],
  ["src/host/observe/a.ts", 'import type { Host } from "../host.ts";', "layers-import-downwards"],
  ["src/host/start.ts", 'import "./server/fine.ts";', "wiring-imports-no-server"],
  ["src/host/stray/a.ts", 'import "../tools/target.ts";', "host-files-are-in-a-layer"],
  ["src/client/panel/fine.ts", 'import "../views/fine.tsx"; export type Tab = 1;'],
  ["src/client/views/b.ts", 'import type { Tab } from "../panel/fine.ts";', "layers-import-downwards"],
  ["src/client/text/a.ts", 'await import("../views/fine.tsx");', "layers-import-downwards"],
  ["src/client/stray/a.ts", 'import "../views/fine.tsx";', "client-files-are-in-a-layer"],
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
