import { delimiter, join } from "node:path";
import { type AppOptions, startApp } from "../../../src/testkit/app.ts";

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
