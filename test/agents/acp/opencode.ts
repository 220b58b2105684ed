import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { cacheFolder } from "../../../bin/launcher/places.js";

const NAME = `opencode-${process.platform}-${process.arch}`;
const VERSION = "1.19.5";

/** Its 200 MB are fetched once, into the cache folder, by the test that needs them, so that no install waits for them. */
export async function installOpencode() {
  const folder = join(cacheFolder(), `${NAME}-${VERSION}`);

  if (!existsSync(folder)) {
    mkdirSync(cacheFolder(), { recursive: true });
    const draft = mkdtempSync(`${folder}-`);
    const flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-save"];
    await promisify(execFile)("npm", ["install", "--prefix", draft, ...flags, `${NAME}@${VERSION}`]);
    renameSync(draft, folder);
  }
  return join(folder, "node_modules", NAME, "bin/opencode");
}
