import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type App, type AppOptions, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call } from "../../src/testkit/model-server/script.ts";
import { descendantsOf } from "../../src/testkit/processes.ts";

/** aionrs's tools, as its model calls them. */
export const aionrs = {
  agent: "aionrs",
  read: (file_path: string) => call("Read", { file_path }),
  write: (file_path: string, content: string) => call("Write", { file_path, content }),
  bash: (cmd: string) => call("ExecCommand", { cmd }),
};

export type Start = (options: AppOptions) => Promise<App>;

/** Lines that no release writes, and an error that the turn outlives. They come when a reply says `[noise]`. */
const NOISE = ["not JSON", '{"type":"novelty"}', '{"type":"error","error":{"message":"only a warning"}}'];

/**
 * `program` is a command line. Its files must be in `bin`, which is what the agent's sandbox shows.
 * It is noisy in a workspace with a file `.noisy`. With `-p`, this shell leaves BASH_ENV to the agent's commands.
 */
export function installAionrs(app: App, program: string) {
  const path = join(app.root, "bin", "aionrs");
  const noisy = `exec ${program} "$@" > >(sed -u '/text_delta.*\\[noise/i ${NOISE.join("\\n")}')`;
  const script = `[ -e .noisy ] && ${noisy}\nexec ${program} "$@"\n`;
  writeFiles("/", { [path]: `#!/usr/bin/env -S bash -p\n${script}` });
  chmodSync(path, 0o755);
  app.env.AION_CLI_PATH = path;
}

export function installStandIn(app: App) {
  const path = join(app.root, "bin", "stand-in.mts");
  writeFiles("/", { [path]: readFileSync(join(import.meta.dirname, "stand-in.mts")) });
  installAionrs(app, `'${process.execPath}' --no-warnings '${path}'`);
}

export async function startWithStandIn(options: AppOptions) {
  const app = await startApp(options);
  installStandIn(app);
  return app;
}

export function aionrsProcesses(app: App) {
  return descendantsOf(app.server.pid).filter(({ args }) => args.includes("--json-stream") && !/bash$/.test(args[0]));
}
