import { mkdirSync, symlinkSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type AppOptions, startApp } from "../../../src/testkit/app.ts";
import { writeFiles } from "../../../src/testkit/folders.ts";
import { installOpencode } from "./opencode.ts";

const packages = join(import.meta.dirname, "../../../node_modules");

export const puppet = {
  name: "Puppet",
  command: process.execPath,
  args: [join(import.meta.dirname, "puppet.js")],
  state: ["~/.puppet/"],
};

// biome-ignore lint/suspicious/noTemplateCurlyInString: Belay fills them in
const modelled = { ...puppet, env: { MODEL_URL: "${BELAY_MODEL_URL}", MODEL_TOKEN: "${BELAY_MODEL_TOKEN}" } };

export async function startWithPuppet({ config, ...options }: AppOptions = {}) {
  const app = await startApp({ ...options, config: { ...config, agents: { puppet, modelled, ...config?.agents } } });
  // The sandbox shows a checkout under /tmp, and so the puppet's packages, only if it is on PATH.
  app.env.PATH += delimiter + join(packages, "../bin");
  return app;
}

/** The real opencode, found on PATH, and kept from contacting anything but the test's own servers. */
export async function startWithOpencode(options: AppOptions) {
  const program = await installOpencode();
  const app = await startApp({
    ...options,
    config: (model) => ({
      ...options.config,
      agents: {
        opencode: {
          env: {
            OPENCODE_DISABLE_AUTOUPDATE: "1",
            OPENCODE_DISABLE_MODELS_FETCH: "1",
            OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
            npm_config_registry: new URL(model.baseUrl).origin,
          },
        },
      },
    }),
  });

  const bin = join(app.root, "programs");
  mkdirSync(bin);
  symlinkSync(program, join(bin, "opencode"));
  app.env.PATH = bin + delimiter + app.env.PATH;
  return app;
}

/** The Qwen Code on PATH, with its usage statistics and updates off. */
export async function startWithQwen(options: AppOptions) {
  const app = await startApp(options);
  const settings = { privacy: { usageStatisticsEnabled: false }, general: { enableAutoUpdate: false } };
  writeFiles(app.userHome, { ".qwen/settings.json": JSON.stringify(settings) });
  return app;
}
