import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { endLike, runChild } from "../../bin/launcher/child.js";
import { cacheFolder, findOnPath } from "../../bin/launcher/places.js";
import { confirm } from "../../bin/launcher/terminal.js";
import { root } from "../build/files.js";
import { offerDebianPackages } from "./debian.js";
import { ensureDependencies } from "./dependencies.js";

/** The programs of a small desktop, and the Debian package of each. */
const programs = {
  Xvfb: "xvfb",
  xdotool: "xdotool",
  openbox: "openbox",
  dunst: "dunst",
  "dbus-daemon": "dbus-daemon",
  "dbus-send": "dbus-bin",
};
const viewPackages = ["libwebkit2gtk-4.1-0", "libxdo3"];

/**
 * @param {string} node
 * @returns {string | undefined} Why the native view does not load in it.
 */
function loadProblem(node) {
  const script = `import("@webviewjs/webview").catch(async (error) => {
    const { explainLoadFailure } = await import("./src/desktop/native/load-failure.ts");
    console.log(explainLoadFailure(error));
  })`;
  const { status, stdout } = spawnSync(node, ["--eval", script], { cwd: root, encoding: "utf8" });

  return status === 0 ? stdout.trim() || undefined : `${node} does not run.`;
}

/** @returns {Promise<string | undefined>} A script that starts Node on conda-forge's glibc 2.39. */
async function offerNewerGlibc() {
  const folder = join(cacheFolder(), "glibc");
  const environment = join(folder, "environment");
  const libraries = join(environment, "x86_64-conda-linux-gnu/sysroot/lib64");
  const script = join(folder, "node");

  // The script is written last, so an install that was cut short has none.
  if (!existsSync(script)) {
    const micromamba = process.arch === "x64" && findOnPath("micromamba");
    const what = `glibc 2.39 from conda-forge into ${folder}`;

    if (!micromamba || !confirm(`The native window's test needs a newer glibc. Install ${what}?`)) {
      return undefined;
    }

    console.error(`Installing ${what}. This happens once.`);
    mkdirSync(folder, { recursive: true });
    const places = ["--root-prefix", join(folder, "downloads"), "--prefix", environment];
    const wanted = ["--override-channels", "--channel", "conda-forge", "sysroot_linux-64=2.39"];
    const ending = await runChild(micromamba, ["create", "--yes", ...places, ...wanted], { stdio: ["ignore", 2, 2] });

    if (ending.interruption) {
      endLike({ code: null, signal: ending.interruption });
    }

    if (ending.code !== 0) {
      return undefined;
    }
  }

  const words = [
    join(libraries, "ld-linux-x86-64.so.2"),
    ...["--library-path", `${libraries}:/usr/lib/x86_64-linux-gnu`],
    process.execPath,
  ];
  const quoted = words.map((word) => `'${word.replaceAll("'", "'\\''")}'`);
  writeFileSync(script, `#!/bin/sh\nexec ${quoted.join(" ")} "$@"\n`, { mode: 0o755 });
  return script;
}

/**
 * Installs what the tests of real windows need.
 * @returns {Promise<Record<string, string>>} Variables for those tests. Two of them say why some cannot run.
 */
export async function prepareDesktop() {
  if (process.platform !== "linux") {
    return { BELAY_TEST_NO_DESKTOP: "Real windows are tested on Linux only." };
  }

  const findMissing = () => Object.keys(programs).filter((program) => !findOnPath(program));
  const offerPackages = () => offerDebianPackages("a virtual desktop", [...Object.values(programs), ...viewPackages]);
  const lackedPrograms = findMissing().length > 0;

  if (lackedPrograms) {
    await offerPackages();
  }

  await ensureDependencies();
  let node = process.env.BELAY_DESKTOP_NODE || process.execPath;
  let problem = loadProblem(node);

  if (!lackedPrograms && problem?.includes(" is missing")) {
    await offerPackages();
    problem = loadProblem(node);
  }

  // The loader names missing libraries first, so an old glibc shows only now.
  if (problem?.includes("needs glibc")) {
    node = (await offerNewerGlibc()) ?? node;
    problem = loadProblem(node);
  }

  if (findMissing().length > 0) {
    return { BELAY_TEST_NO_DESKTOP: `Real windows need ${findMissing().join(", ")}.` };
  }

  return problem ? { BELAY_TEST_NO_NATIVE: `The native view cannot load: ${problem}` } : { BELAY_DESKTOP_NODE: node };
}
