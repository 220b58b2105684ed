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

const NO_CATALOGUE = `
  export const builtinProviders = () => [], getBuiltinProviders = () => [], getBuiltinModels = () => [];
  export const getBuiltinModel = () => {}, getBuiltinModelDataGeneratedAt = () => {}, radiusProvider = () => {};
  export const builtinModels = () => ({ getProvider() {} });
  export const googleAiUltraProvider = () => ({ id: "none", name: "none", auth: {}, getModels: () => [] });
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
    // These serve Pi's package manager and its files of settings and keys.
    replace(
      build,
      /node_modules[\\/](semver|hosted-git-info|proper-lockfile|cross-spawn)[\\/]/,
      "module.exports = {};",
    );

    noAdapters.setup(build);

    build.onResolve({ filter: /./ }, async ({ path, importer, kind, resolveDir, pluginData }) => {
      if (pluginData || !(PI.test(importer) || path.startsWith("@earendil-works/"))) return undefined;

      const resolved = await build.resolve(path, { importer, kind, resolveDir, pluginData: true });
      return resolved.errors.length > 0 ? undefined : { ...resolved, sideEffects: false };
    });
  },
};
