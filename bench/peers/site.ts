import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { rgPath } from "@vscode/ripgrep";
import { type Files, type Folders, makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import type { ModelServer } from "../../src/testkit/model-server/server.ts";
import { Program } from "./program.ts";

export const MODEL = "m1";

/** The workspace is a git repository of these. The last line of each is found in no other. */
export const FILES = Array.from({ length: 50 }, (_, index) => {
  const lastLine = `export const last = ${1000 + index};`;
  return { name: `src/file-${index}.ts`, content: `${"export const value = 1;\n".repeat(39)}${lastLine}\n`, lastLine };
});

/** Where one product runs: a home, a temporary folder and a workspace of its own, and nothing of the real environment. */
export class Site implements AsyncDisposable {
  readonly folders: Folders = makeFolders();
  readonly model: ModelServer;
  readonly #env: NodeJS.ProcessEnv;
  readonly #programs: Program[] = [];

  constructor(model: ModelServer) {
    const { root, userHome, workspace } = this.folders;
    this.model = model;
    // All run on this Node. A peer that finds no ripgrep would download one.
    const PATH = [dirname(process.execPath), dirname(rgPath), process.env.PATH].join(delimiter);
    this.#env = { PATH, HOME: userHome, TMPDIR: join(root, "temporary"), SHELL: "/bin/bash" };
    mkdirSync(join(root, "temporary"));

    writeFiles(workspace, Object.fromEntries(FILES.map(({ name, content }) => [name, content])));
    const author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"];
    for (const args of [["init"], ["add", "."], [...author, "commit", "--message=Start"]]) {
      execFileSync("git", args, { cwd: workspace, env: this.#env, stdio: "ignore" });
    }
  }

  /** Paths are from `HOME`. */
  configure(files: Files): void {
    writeFiles(this.folders.userHome, files);
  }

  start(command: [string, ...string[]], env: NodeJS.ProcessEnv): Program {
    const program = new Program(command, { cwd: this.folders.workspace, env: { ...this.#env, ...env } });
    this.#programs.push(program);
    return program;
  }

  megabytes(): number {
    return this.#programs.reduce((sum, program) => sum + program.megabytes(), 0);
  }

  async endPrograms(): Promise<void> {
    await Promise.all(this.#programs.splice(0).map((program) => program.end()));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.endPrograms();
    rmSync(this.folders.root, { recursive: true, force: true });
  }
}
