import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";

/** A test's own folders. The last three are siblings inside `root`. */
export interface Folders {
  root: string;
  /** `HOME` */
  userHome: string;
  /** `BELAY_HOME` */
  home: string;
  workspace: string;
}

export type Files = Record<string, string | Uint8Array>;

export function makeFolders(): Folders {
  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-test-")));
  const folders = { userHome: join(root, "user"), home: join(root, "belay"), workspace: join(root, "workspace") };
  for (const folder of Object.values(folders)) mkdirSync(folder);
  return { root, ...folders };
}

export function writeFiles(folder: string, files: Files): void {
  for (const [name, content] of Object.entries(files)) {
    const path = join(folder, name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
}

/** Shared, since each test has a new home and would otherwise compile the whole build again. */
const NODE_COMPILE_CACHE = join(import.meta.dirname, "../../node_modules/.cache/compiled");

/** Holds nothing of the real environment that could be a key, a proxy or a display. */
export function cleanEnvironment({ userHome, home }: Folders): NodeJS.ProcessEnv {
  const { PATH, BELAY_BWRAP, BELAY_CHROMIUM } = process.env;
  const programs = { ...(BELAY_BWRAP && { BELAY_BWRAP }), ...(BELAY_CHROMIUM && { BELAY_CHROMIUM }) };
  return { PATH, HOME: userHome, BELAY_HOME: home, NODE_COMPILE_CACHE, ...programs };
}
