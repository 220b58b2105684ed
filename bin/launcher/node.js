import { spawnSync } from "node:child_process";
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { allOnPath, installedPath, isProgram, namesIn } from "./places.js";
import { SetupError } from "./setup-error.js";
import { isSupported, minimumNode } from "./version.js";

/**
 * The new enough Nodes of nvm, fnm, Volta, asdf, mise, nodenv and n, which each keep one folder a version.
 * @returns {string[]}
 */
function managedNodes() {
  const { env } = process;
  const home = homedir();
  const data = env.XDG_DATA_HOME || join(home, ".local/share");

  const folders = [
    join(env.NVM_DIR || join(home, ".nvm"), "versions/node"),
    join(env.FNM_DIR || join(data, "fnm"), "node-versions"),
    join(home, "Library/Application Support/fnm/node-versions"),
    join(env.VOLTA_HOME || join(home, ".volta"), "tools/image/node"),
    join(env.ASDF_DATA_DIR || join(home, ".asdf"), "installs/nodejs"),
    join(env.MISE_DATA_DIR || join(data, "mise"), "installs/node"),
    join(env.NODENV_ROOT || join(home, ".nodenv"), "versions"),
    join(env.N_PREFIX || "/usr/local", "n/versions/node"),
  ];

  return folders.flatMap((folder) =>
    namesIn(folder)
      .filter(isSupported)
      .sort((first, second) => second.localeCompare(first, "en", { numeric: true }))
      .flatMap((version) => [join(folder, version, "bin/node"), join(folder, version, "installation/bin/node")]),
  );
}

/**
 * @param {string} path
 * @returns {boolean}
 */
function isSupportedNode(path) {
  if (!isProgram(path) || realpathSync(path) === process.execPath) {
    return false;
  }

  const result = spawnSync(path, ["--version"], { encoding: "utf8", timeout: 10000 });

  return result.status === 0 && isSupported(result.stdout);
}

/**
 * Finds or installs a Node to take over from this one, which is too old.
 * @returns {Promise<string>}
 */
export async function requireNode() {
  const found = [...allOnPath("node"), ...managedNodes(), installedPath("node")].find(isSupportedNode);

  if (found) {
    return found;
  }

  const { major, minor } = minimumNode;
  const { offerInstall } = await import("./conda.js");

  console.error(`Belay needs Node ${major}.${minor} or later, and this is Node ${process.versions.node}.`);
  const installed = await offerInstall({
    title: `Node ${major}`,
    program: "node",
    specification: `nodejs>=${major}.${minor},<${major + 1}`,
    works: isSupportedNode,
  });

  if (!installed) {
    throw new SetupError(
      `Install Node ${major} from https://nodejs.org/en/download or with a version manager ("nvm install ${major}"), then try again.`,
    );
  }

  return installed;
}
