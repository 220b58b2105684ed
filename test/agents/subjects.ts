import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type App, type AppOptions, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call } from "../../src/testkit/model-server/script.ts";
import { descendantsOf } from "../../src/testkit/processes.ts";

export type Behaviour = "spec" | "actual";

/** aionrs's tools, as its model calls them. */
export const aionrs = {
  agent: "aionrs",
  read: (file_path: string) => call("Read", { file_path }),
  write: (file_path: string, content: string) => call("Write", { file_path, content }),
  bash: (cmd: string) => call("ExecCommand", { cmd }),
};

export function installStandIn(app: App, behaviour: Behaviour = "actual") {
  const folder = join(app.root, "bin");
  writeFiles(folder, {
    "stand-in.mts": readFileSync(join(import.meta.dirname, "stand-in.mts")),
    aionrs: `#!/bin/sh\nexec '${process.execPath}' --no-warnings '${folder}/stand-in.mts' ${behaviour} "$@"\n`,
  });
  chmodSync(join(folder, "aionrs"), 0o755);
  app.env.AION_CLI_PATH = join(folder, "aionrs");
}

export async function startWithStandIn(options: AppOptions, behaviour?: Behaviour) {
  const app = await startApp(options);
  installStandIn(app, behaviour);
  return app;
}

/** The launches and commands that stand-ins in a workspace have had. */
export function heard(workspace: string, ...types: string[]) {
  const lines = readFileSync(join(workspace, ".aionrs/heard.jsonl"), "utf8").trim().split("\n");
  return lines.map((line) => JSON.parse(line)).filter(({ type }) => types.includes(type));
}

export function standIns(app: App) {
  return descendantsOf(app.server.pid).filter(({ args }) => args[2]?.endsWith("stand-in.mts"));
}
