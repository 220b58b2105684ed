import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { toolNames } from "../../src/host/tools/registry.ts";

/** A home of the test's own, with an environment that holds nothing else. */
export function makeHome(config?: string | Buffer | object) {
  const folder = mkdtempSync(join(tmpdir(), "belay-config-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));

  const env = { HOME: folder, BELAY_HOME: join(folder, "belay") };
  const home = openHome(env);
  const writeConfig = (content: string | Buffer | object) => {
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(home.configFile, isRaw ? content : JSON.stringify(content, null, 2));
  };
  if (config !== undefined) writeConfig(config);

  return { folder, env, home, settings: openSettings(home, toolNames()), writeConfig };
}
