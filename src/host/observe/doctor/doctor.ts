import type { Check, CheckName, DoctorReport } from "../../../protocol/diagnostics.ts";
import type { Layer } from "../../../protocol/failure.ts";
import { createExtensions } from "../../addons/extensions/extensions.ts";
import { openMcp } from "../../addons/mcp/mcp.ts";
import { openSkills } from "../../addons/skills/skills.ts";
import { openTrust } from "../../addons/trust/trust.ts";
import { openSettings } from "../../base/config/settings.ts";
import { type Home, locateHome, openHome } from "../../base/home.ts";
import { type Log, openLog } from "../../base/log/log.ts";
import { createModels } from "../../models/create.ts";
import { Waits } from "../../run/waits.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { openSandbox } from "../../sandbox/open.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { toolNames } from "../../tools/registry.ts";
import { logDiagnostic } from "../diagnostics/diagnose.ts";
import { listRecent } from "../diagnostics/recent.ts";
import { count, type Examine, type Findings, runCheck, skipped } from "./check.ts";
import { checkExtensions, checkMcp, checkSkills } from "./checks/addons.ts";
import { checkAgents, checkRoutes } from "./checks/agents.ts";
import { checkDatabase, checkHome, checkNode } from "./checks/machine.ts";
import { checkSandbox } from "./checks/sandbox.ts";
import { checkWorker } from "./checks/worker.ts";

const RECENT_MS = 7 * 24 * 60 * 60 * 1000;

export interface DoctorOptions {
  env: NodeJS.ProcessEnv;
  distFolder: string;
  version: string;
  staleParts: string[];
  /** Hears of each check as it ends, in order. */
  onCheck?(check: Check): void;
}

interface Parts extends DoctorOptions {
  home: Home;
  log: Log;
  sandbox: Sandbox;
}

/** Starts no host: it opens each part by itself, so it works when a host cannot start. */
export async function runDoctor(options: DoctorOptions): Promise<DoctorReport> {
  const { env, version, onCheck } = options;
  const home = findHome(env);
  const log = openLog(home);
  const sandbox = await openSandbox({ env, log });

  const checks: Check[] = [];
  for await (const check of examine({ ...options, home, log, sandbox })) {
    for (const diagnostic of check.diagnostics) logDiagnostic(log, diagnostic);
    checks.push(check);
    onCheck?.(check);
  }

  const at = Date.now();
  const recent = listRecent(home).filter((diagnostic) => at - diagnostic.at < RECENT_MS);
  return { ok: checks.every(({ status }) => status !== "error"), version, at, checks, recent };
}

/** Even one that cannot be used, which its check then reports. */
export function findHome(env: NodeJS.ProcessEnv): Home {
  return attempt(() => openHome(env)) ?? locateHome(env);
}

async function* examine(parts: Parts): AsyncIterable<Check> {
  const { env, distFolder, version, home, log, sandbox } = parts;
  const settings = openSettings(home, toolNames());
  const config = attempt(() => settings.current());

  yield runCheck("node", "host", checkNode);
  yield runCheck("home", "store", (findings) => checkHome(findings, openHome(env)));
  yield runCheck("config", "config", () => `Valid, with ${count(settings.current().rules.length, "rule")}`);
  const accepted = config?.sandbox.askWhenUnconfined === false;
  yield runCheck("sandbox", "sandbox", (findings) => checkSandbox(findings, sandbox, home, accepted));
  yield runCheck("worker", "bridge", (findings) => checkWorker(findings, parts));
  yield attempt(() => openHome(env))
    ? runCheck("database", "store", (findings) => checkDatabase(findings, home))
    : skipped("database", "the home cannot be used");

  const trust = openTrust(home);
  const workspace = await resolveFolder(home, process.cwd()).catch(() => undefined);
  const extensions = createExtensions({
    ...{ home, settings, trust, sandbox, log, waits: new Waits(settings, false) },
    distFolder,
  });

  async function withModels(findings: Findings): Promise<string> {
    const models = createModels({ home, env, settings, log, version, declared: extensions.routes });
    return checkRoutes(findings, models, settings.current()).finally(() => models.close());
  }

  async function withMcp(findings: Findings): Promise<string> {
    const mcp = openMcp({ home, settings, env, version, trust });
    return checkMcp(findings, mcp, workspace).finally(() => mcp.close());
  }

  const configured: [CheckName, Layer, Examine][] = [
    ["routes", "config", withModels],
    ["agents", "agent", (findings) => checkAgents(findings, { home, env, settings })],
    ["skills", "skill", (findings) => checkSkills(findings, openSkills({ home, settings, trust }), workspace)],
    ["extensions", "extension", (findings) => checkExtensions(findings, extensions, workspace)],
    ["mcp", "tool", withMcp],
  ];
  try {
    for (const [name, layer, check] of configured) {
      yield config ? runCheck(name, layer, check) : skipped(name, "config.json cannot be read");
    }
  } finally {
    await extensions.close();
  }
}
