import { execFile } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { root } from "../../scripts/build/files.js";

/** A copy of the built product that a test may alter. It runs in the app's home and workspace. */
export function copyBuild(app) {
  const folder = join(app.root, "copy");
  for (const path of ["package.json", "bin", "dist/host", "dist/extensions", "dist/skills", "dist/manifest.json"]) {
    cpSync(join(root, path), join(folder, path), { recursive: true });
  }

  const path = (name) => join(folder, name);
  const options = { cwd: app.workspace, env: { ...app.env, NODE_COMPILE_CACHE: path("compiled") } };

  return {
    path,
    change: (name, change) => writeFileSync(path(name), change(readFileSync(path(name), "utf8"))),
    cli: (args) =>
      new Promise((resolve) => {
        const report = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr });
        execFile(process.execPath, [path("bin/belay.js"), ...args], options, report).stdin.end();
      }),
  };
}
