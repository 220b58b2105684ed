/** @typedef {import("esbuild").Plugin} Plugin */

const PI = /@earendil-works[\\/]pi-[^\\/]+[\\/]dist[\\/]/;

/**
 * @param {import("esbuild").PluginBuild} build
 * @param {RegExp} filter
 * @param {string} contents
 * @returns {void}
 */
function replace(build, filter, contents) {
  build.onLoad({ filter }, () => ({ contents }));
}

/**
 * `import { z }` keeps all of zod, of which two thirds are translations of its messages.
 * @type {Plugin}
 */
export const englishZod = {
  name: "english-zod",
  setup: (build) => replace(build, /zod[\\/]v4[\\/]locales[\\/]index\.js$/, 'export { default as en } from "./en.js";'),
};

/**
 * Pi imports each provider's adapter on first use, and only the host speaks to providers.
 * @type {Plugin}
 */
export const noAdapters = {
  name: "no-adapters",
  setup: (build) =>
    build.onResolve({ filter: /^\.\// }, ({ path, importer, kind }) =>
      kind === "dynamic-import" && importer.endsWith(".lazy.js") ? { path, external: true } : undefined,
    ),
};

/**
 * Gives some libraries other code in place of some of Node's own modules, each of which takes milliseconds to compile.
 * @param {import("esbuild").PluginBuild} build
 * @param {RegExp} importers
 * @param {Record<string, string>} standIns
 * @returns {void}
 */
function replaceBuiltins(build, importers, standIns) {
  const namespace = `stand-in-for-${Object.keys(standIns)[0]}`;
  const filter = new RegExp(`^(node:)?(${Object.keys(standIns).join("|")})$`);
  build.onResolve({ filter }, ({ path, importer }) =>
    importers.test(importer) ? { path: path.replace("node:", ""), namespace } : undefined,
  );
  build.onLoad({ filter: /./, namespace }, ({ path }) => ({ contents: standIns[path] }));
}

/**
 * Each stand-in loads the real module when something of it is first used. It inherits from its proxy, since a bundler
 * copies only a module's own properties.
 * @param {string[]} names
 * @returns {Record<string, string>}
 */
function onFirstUse(names) {
  /** @type {(name: string) => string} */
  const standIn = (name) => `
    const get = (_, key) => (key === "__esModule" ? false : process.getBuiltinModule("${name}")[key]);
    module.exports = Object.create(new Proxy({}, { get }));`;
  return Object.fromEntries(names.map((name) => [name, standIn(name)]));
}

/**
 * The host's server speaks plain HTTP/1, and starts without loading TLS.
 * @type {Plugin}
 */
export const leanServer = {
  name: "lean-server",
  setup(build) {
    // It only asks whether a request is of this kind.
    replaceBuiltins(build, /@hono[\\/]node-server/, {
      http2: "export class Http2ServerRequest {} export const constants = {};",
    });
    replaceBuiltins(build, /node_modules[\\/]ws[\\/]/, onFirstUse(["https", "tls"]));
  },
};

const NO_CATALOGUE = `
  export const builtinProviders = () => [], getBuiltinProviders = () => [], getBuiltinModels = () => [];
  export const getBuiltinModel = () => {}, getBuiltinModelDataGeneratedAt = () => {}, radiusProvider = () => {};
  export const builtinModels = () => ({ getProvider() {} });
  export const googleAiUltraProvider = () => ({ id: "none", name: "none", auth: {}, getModels: () => [] });
`;

const NO_MODELS_FILE = `
  export const ModelConfig = { load: async () => ({ getProvider() {}, getProviderIds: () => [], getError() {} }) };
`;

const NO_HIGHLIGHTING = `
  export const highlight = (code) => code, supportsLanguage = () => false;
  export const loadAllHighlightLanguages = async () => {}, getHighlightLanguageCount = () => 0;
`;

/**
 * Pi's one entry point also loads its terminal interface, an HTTP client and a catalogue of every provider. A worker
 * that relays all to the host needs none of them, and starts in half the time without.
 * @type {Plugin}
 */
export const leanPi = {
  name: "lean-pi",
  setup(build) {
    replace(build, /pi-ai[\\/]dist[\\/]providers[\\/]all\.js$/, NO_CATALOGUE);
    // These load extensions, and would keep every export of Pi alive for them.
    replace(build, /extensions[\\/](virtual-modules|jiti-loader|jiti-static-loader)\.js$/, "");
    replace(build, /utils[\\/]syntax-highlight\.js$/, NO_HIGHLIGHTING);
    // The host gives each session its model, its tools and its instructions.
    replace(build, /core[\\/]model-config\.js$/, NO_MODELS_FILE);
    replace(build, /core[\\/]tools[\\/]index\.js$/, "module.exports = { createAllToolDefinitions: () => ({}) };");
    replace(build, /core[\\/](resource-loader|export-html[\\/][\w-]+)\.js$/, "module.exports = {};");
    // These serve Pi's package manager and its files of settings, keys and skills.
    replace(
      build,
      /node_modules[\\/](semver|hosted-git-info|proper-lockfile|cross-spawn|yaml)[\\/]/,
      "module.exports = {};",
    );

    const seldomUsed = ["child_process", "fs/promises", "os", "readline", "worker_threads"];
    replaceBuiltins(build, /node_modules/, onFirstUse(seldomUsed));
    noAdapters.setup(build);

    build.onResolve({ filter: /./ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
      if (pluginData || !(PI.test(importer) || path.startsWith("@earendil-works/"))) return undefined;

      const resolved = await build.resolve(path, { importer, kind, resolveDir, pluginData: true });
      return resolved.errors.length > 0 ? undefined : { ...resolved, sideEffects: false };
    });
  },
};
