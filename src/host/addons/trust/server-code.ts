import { dirname, extname, join, resolve } from "node:path";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { SCRIPT } from "../../base/paths.ts";
import { withPlainCommand } from "../mcp/dialects.ts";
import type { ConfinedReader } from "./confined-reader.ts";
import { hashPackages } from "./server-packages.ts";

const MAX_FILES = 2000;
const MAX_FILE_BYTES = 50 * 2 ** 20;

const JS_ENDINGS = [".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"];
const JS_IMPORT = /\b(?:from|import|require)\s{0,9}\(?\s{0,99}["'`](\.\.?(?:\/[^"'`\n]{0,999})?)["'`]/g;
const PYTHON_IMPORT = /^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import[ \t]+(\([^()]*\)|.*)/gm;
const PACKAGE_MANAGER = /^(?:npm|pnpm|yarn|bun)$/;

const NAMES_SECRET = /\$\{(?!workspace|userHome)|:\/\/|key|token|secret|passw/i;

/** Whether a server's entry gives it anything, such as a key, that the conversation's commands do not have. */
export function holdsKeys(raw: Record<string, unknown>): boolean {
  const entry = withPlainCommand(raw);
  const isGiven = ["env", "environment", "read", "write"].some((key) => Object.keys(entry[key] ?? {}).length > 0);
  return isGiven || wordsOf(entry).some((word) => NAMES_SECRET.test(word));
}

export function wordsOf({ command, args }: Record<string, unknown>): string[] {
  return command === undefined ? [] : [command, args ?? []].flat().map(String);
}

/**
 * The workspace's code that a server runs, by path: what its entry names, and what that loads, as far as the text says.
 * Data is left out, since it changes with use. `packages` is a hash of what that code rests on.
 */
export async function readServerCode(
  reader: ConfinedReader,
  entry: Record<string, unknown>,
  workspace: string,
): Promise<{ code: Map<string, Buffer>; packages: string | undefined }> {
  const server = withPlainCommand(entry);
  // A variable at the start of a path may stand for the workspace.
  const fill = (path: string): string => path.replace(/^\$\{[^}]*\}(?=\/|$)/, () => workspace);
  const base = resolve(workspace, fill(typeof server.cwd === "string" ? server.cwd : "."));
  const roots = [base, join(base, "src")];

  function namedIn(words: string[]): string[] {
    const pieces = words.flatMap((word) => word.split(/[\s=;&|"']+/));
    const scripts = [...words, ...pieces].filter((word) => SCRIPT.test(word));
    const modules = pieces.filter((_, place) => pieces[place - 1] === "-m");
    return [
      ...scripts.map((word) => resolve(base, fill(word))),
      ...modules.flatMap((name) => roots.flatMap((root) => pythonFiles(root, `${name}.__main__`))),
    ];
  }

  function loadedBy(path: string, text: string): string[] {
    const folder = dirname(path);
    if (JS_ENDINGS.includes(extname(path)) || /^#!.*\b(?:node|bun|deno|tsx)\b/.test(text)) {
      return [...text.matchAll(JS_IMPORT)].flatMap(([, name = ""]) => javaScriptFiles(resolve(folder, name)));
    }
    if (extname(path) === ".py" || /^#!.*\b(?:python|uv\b)/.test(text)) return pythonImports(text, folder, roots);
    if (!/\.(?:ba)?sh$/.test(path) && !text.startsWith("#!")) return [];

    // A shell's script finds its neighbours by way of a variable, as in "$(dirname "$0")/server.js".
    const pieces = text.split(/[\s=;&|"']+/);
    const neighbours = pieces.filter((word) => SCRIPT.test(word)).map((word) => word.replace(/^[$)][^/]*/, ""));
    return [...namedIn(pieces), ...neighbours.map((word) => join(folder, word))];
  }

  async function read(path: string): Promise<Buffer | undefined> {
    const file = await reader.find(path).catch(() => undefined);
    return file && !file.isFolder ? reader.read(file, MAX_FILE_BYTES) : undefined;
  }

  const words = wordsOf(server);
  const code = new Map<string, Buffer>();
  const queue = new Set([...words.slice(0, 1).map((word) => resolve(base, fill(word))), ...namedIn(words)]);

  if (PACKAGE_MANAGER.test(words[0] ?? "")) {
    const manifest = join(base, "package.json");
    for (const [name, script] of scriptsCalled(await read(manifest), words)) {
      code.set(`${manifest} (${name})`, Buffer.from(String(script)));
      for (const path of namedIn([String(script)])) queue.add(path);
    }
  }

  for (const path of queue) {
    const content = await read(path);
    if (!content) continue;
    if (code.set(path, content).size > MAX_FILES)
      throw new PhrasedError(say("trust.loadsTooMany", { limit: MAX_FILES }));
    if (path.includes("/node_modules/")) continue;
    for (const loaded of loadedBy(path, content.toString().replace(/^\uFEFF/, ""))) queue.add(loaded);
  }

  const scripts = [...code]
    .filter(([path]) => /\.(?:ba)?sh$|package\.json \(/.test(path))
    .map(([, text]) => String(text));
  const pieces = [...words.map(fill), ...scripts].flatMap((word) => word.split(/[\s=;&|"']+/));
  return {
    code,
    packages: await hashPackages(reader, { workspace, base, words: pieces, code, holdsKeys: holdsKeys(entry) }),
  };
}

/** Only these count of a package.json, so that a new dependency does not ask again. */
function scriptsCalled(manifest: Buffer | undefined, words: string[]): [string, unknown][] {
  const { scripts } = JSON.parse(manifest?.toString().replace(/^\uFEFF/, "") ?? "{}");
  const names = words.flatMap((word) => [`pre${word}`, word, `post${word}`]);
  return Object.entries(scripts ?? {}).filter(([name]) => names.includes(name));
}

/** All that an import could mean. TypeScript names a `.ts` file by the ending that it will have. */
function javaScriptFiles(path: string): string[] {
  const stem = JS_ENDINGS.includes(extname(path)) ? path.slice(0, -extname(path).length) : path;
  return JS_ENDINGS.flatMap((ending) => [stem + ending, join(path, `index${ending}`)]);
}

function pythonImports(text: string, folder: string, roots: string[]): string[] {
  return [...text.matchAll(PYTHON_IMPORT)].flatMap(([, from = "", list = ""]) => {
    const dots = /^\.*/.exec(from)?.[0].length ?? 0;
    const places = dots > 0 ? [resolve(folder, "../".repeat(dots - 1))] : [folder, ...roots];
    const names = list.replace(/#.*/g, "").split(",");
    const modules = names.map((name) => `${from}.${/[\w.]+/.exec(name)?.[0] ?? ""}`);
    return places.flatMap((place) => modules.flatMap((name) => pythonFiles(place, name)));
  });
}

/** To import `a.b` runs `a` too. */
function pythonFiles(root: string, module: string): string[] {
  const steps = module.split(".").filter(Boolean);
  return steps.flatMap((_, place) => {
    const path = join(root, ...steps.slice(0, place + 1));
    return [`${path}.py`, join(path, "__init__.py")];
  });
}
