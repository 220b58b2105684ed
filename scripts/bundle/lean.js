/** @typedef {import("esbuild").Plugin} Plugin */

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

    // Undici's HTTP/2 client is loaded for the first server that speaks it.
    build.onResolve({ filter: /^\.\/client-h2\.js$/ }, ({ namespace, resolveDir }) =>
      namespace === "file" ? { path: "client-h2", namespace: "later", pluginData: resolveDir } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "later" }, ({ pluginData }) => ({
      contents: 'module.exports = (...args) => require("./client-h2.js")(...args);',
      resolveDir: pluginData,
    }));
  },
};

/**
 * The host uses a few pure functions of Pi's coding agent. Their modules also import Pi's paths on disk, its loader of
 * skills and every provider's adapter, for functions that the host never calls.
 * @type {Plugin}
 */
export const leanPi = {
  name: "lean-pi",
  setup(build) {
    build.onResolve({ filter: /\/(config\.js|skills\.js|utils\/paths\.js|compat)$/ }, ({ path, importer }) =>
      importer.includes("pi-coding-agent") ? { path, namespace: "unused" } : undefined,
    );
    build.onLoad({ filter: /./, namespace: "unused" }, () => ({ contents: "module.exports = {};" }));
  },
};
