// npm runs this after `npm install` in a checkout, before `npm pack`, and when it installs Belay from a git URL.
import { cpSync, existsSync, lstatSync, mkdirSync, realpathSync, unlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { readPackage, root } from "./build/files.js";
import { prepareCheckout } from "./setup/checkout.js";
import { runTimePackages } from "./setup/dependencies.js";

/**
 * For a git URL, npm makes a temporary clone, runs a second npm in it to install its dependencies, and packs it. With
 * `--global` that second npm inherits the flag and links the clone into the global folder instead, so that the package
 * would be unpacked into npm's temporary files. This puts back the folder that the link replaced, with the run-time
 * dependencies that the first npm had already unpacked there.
 * @returns {void}
 */
function undoLinkToTemporaryClone() {
  const { npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: insideSecondNpm } = process.env;

  if (!prefix || insideSecondNpm || !basename(root).startsWith("git-clone")) {
    return;
  }

  const target = join(prefix, process.platform === "win32" ? "" : "lib", "node_modules", readPackage().name);
  const isLink = lstatSync(target, { throwIfNoEntry: false })?.isSymbolicLink();

  if (isLink && existsSync(target) && realpathSync(target) === realpathSync(root)) {
    unlinkSync(target);
    mkdirSync(target);

    for (const path of runTimePackages()) {
      cpSync(join(root, path), join(target, path), { recursive: true });
    }
  }
}

await prepareCheckout();
undoLinkToTemporaryClone();
