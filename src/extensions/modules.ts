import { hash } from "node:crypto";
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { registerHooks } from "node:module";
import { join } from "node:path";
import { VERSION } from "@earendil-works/pi-coding-agent";
import { type Link, modelCalls } from "./link.ts";
import { createJiti, VIRTUAL_MODULES } from "./pi-internals.ts";

const SCHEME = "belay-peer:";
const SHARED = "belay.peers";
/** The package.json beside this program is Pi's, and names this file. Some extensions import Pi by that way. */
const PI_ENTRY = new URL("dist/index.js", import.meta.url).href;

type Importer = (entry: string) => Promise<unknown>;

/** Gives what imports an extension's default export. Pi's packages are this process's own, whatever is installed. */
export function createImporter(link: Link, compiledFolder: string): Importer {
  const calls = modelCalls(link);
  const peers = new Map(
    Object.entries(VIRTUAL_MODULES as Record<string, object>).map(([name, module]) => [
      name,
      /\/pi-ai(\/compat)?$/.test(name) ? { ...module, ...calls } : module,
    ]),
  );
  offerToNode(peers);

  const compiler = createJiti(import.meta.url, { fsCache: false });
  const jiti = createJiti(import.meta.url, {
    fsCache: false,
    tryNative: false,
    virtualModules: Object.fromEntries(peers),
    transform(options) {
      const file = join(compiledFolder, hash("sha256", JSON.stringify([VERSION, options])));
      return { code: remembered(file, () => compiler.transform(options)) };
    },
  });
  // The compiler starts on first use, which must not count against the first extension's time.
  jiti.transform({ source: "export default 0", filename: "start.ts", ts: true });
  return (entry) => jiti.import(entry, { default: true });
}

/** For plain JavaScript modules, which Node loads by itself, and many times faster. */
function offerToNode(peers: Map<string, object>): void {
  Object.assign(globalThis, { [Symbol.for(SHARED)]: peers });

  registerHooks({
    resolve(specifier, context, next) {
      const name = specifier === PI_ENTRY ? "@earendil-works/pi-coding-agent" : specifier;
      return peers.has(name) ? { url: SCHEME + name, shortCircuit: true } : next(specifier, context);
    },
    load(url, context, next) {
      if (!url.startsWith(SCHEME)) return next(url, context);

      const name = url.slice(SCHEME.length);
      const exports = Object.keys(peers.get(name) ?? {}).map(
        (key, index) => `const _${index} = peer["${key}"]; export { _${index} as "${key}" };`,
      );
      const source = [`const peer = globalThis[Symbol.for("${SHARED}")].get("${name}");`, ...exports].join("\n");
      return { format: "module", source, shortCircuit: true };
    },
  });
}

function remembered(file: string, compile: () => string): string {
  try {
    return readFileSync(file, "utf8");
  } catch {
    const code = compile();
    const draft = `${file}.${crypto.randomUUID()}`;
    try {
      writeFileSync(draft, code);
      renameSync(draft, file);
    } catch {
      // A conversation's process may only read there.
    }
    return code;
  }
}
