import { rmSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { Skills } from "../../src/host/addons/skills/skills.ts";
import { Trust } from "../../src/host/addons/trust/trust.ts";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { worded } from "../../src/protocol/phrases/say.ts";
import { makeFolders, writeFiles } from "../../src/testkit/folders.ts";

const distFolder = join(import.meta.dirname, "../../dist");

export const skillFile = (name, body = "Do it.", more = "") =>
  `---\nname: ${name}\ndescription: Does ${name}. Use when asked to.\n${more}---\n${body}\n`;

/** Trust and skills in this process, with a home and a workspace of the test's own. */
export function makePlace(workspaceFiles = {}, homeFiles = {}) {
  const { root, userHome, workspace, home: homeRoot } = makeFolders();
  onTestFinished(() => rmSync(root, { recursive: true, force: true }));
  writeFiles(workspace, workspaceFiles);
  writeFiles(homeRoot, homeFiles);

  const home = openHome({ HOME: userHome, BELAY_HOME: homeRoot });
  const trust = new Trust(home);
  const skills = new Skills({ home, settings: openSettings(home), trust, distFolder });
  const grant = async () => trust.answer({ ...(await trust.offer(workspace)), trusted: true });

  async function gather(extra = {}) {
    const warnings = [];
    const scope = {
      conversation: () => ({ extra: { workspace, ...extra } }),
      warn: (failure) => warnings.push(worded(failure)),
    };
    return { ...(await skills.resources(scope as never)), warnings };
  }
  return { root, userHome, workspace, home, trust, skills, grant, gather };
}
