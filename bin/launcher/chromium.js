import { resolve } from "node:path";
import { findOnPath, isProgram } from "./places.js";

const programNames = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const macApplications = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

/**
 * @param {NodeJS.ProcessEnv} [env]
 * @returns {string | undefined} Nothing, too, if `BELAY_CHROMIUM` names what is not a program.
 */
export function findChromium(env = process.env) {
  const setting = env.BELAY_CHROMIUM;

  if (setting) {
    return isProgram(setting) ? resolve(setting) : findOnPath(setting, env);
  }

  return programNames.map((name) => findOnPath(name, env)).find(Boolean) ?? macApplications.find(isProgram);
}
