import { resolve } from "node:path";
import { findOnPath, isProgram } from "./places.js";

const programNames = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge"];
const macApplications = ["Chromium", "Google Chrome"].map((name) => `/Applications/${name}.app/Contents/MacOS/${name}`);

/** @returns {string | undefined} Nothing, too, if `BELAY_CHROMIUM` names what is not a program. */
export function findChromium() {
  const setting = process.env.BELAY_CHROMIUM;

  if (setting) {
    return isProgram(setting) ? resolve(setting) : findOnPath(setting);
  }

  return programNames.map(findOnPath).find(Boolean) ?? macApplications.find(isProgram);
}
