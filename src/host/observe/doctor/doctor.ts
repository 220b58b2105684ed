import type { Check, CheckName, Diagnostic, DoctorReport } from "../../../protocol/diagnostics.ts";
import { type Layer, toFailure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, textIn, worded } from "../../../protocol/phrases/say.ts";
import { createExtensions } from "../../addons/extensions/extensions.ts";
import { Trust } from "../../addons/trust/trust.ts";
import { openSettings } from "../../base/config/settings.ts";
import { type Home, locateHome, openHome } from "../../base/home.ts";
import { openLog } from "../../base/log/log.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { openSandbox } from "../../sandbox/open.ts";
import { toolNames } from "../../tools/registry.ts";
import { diagnose, logDiagnostic } from "../diagnostics/diagnose.ts";
import { listRecent } from "../diagnostics/diagnostics.ts";
import type { Report, Subject } from "./check.ts";
import { checkAgents, checkConfig, checkExtensions, checkMcp, checkRoutes, checkSkills } from "./config-checks.ts";
import { checkDatabase, checkHome, checkNode, checkSandbox, checkWorker } from "./machine-checks.ts";

const RECENT_MS = 7 * 24 * 60 * 60 * 1000;

/** Resolves with one line on what it saw. What it throws is an error of the check's layer. */
type Examine = (report: Report, subject: Subject) => Text | Promise<Text>;

const CHECKS: [CheckName, Layer, Examine, needs?: "home" | "config"][] = [
  ["node", "host", checkNode],
  ["home", "store", checkHome],
  ["config", "config", checkConfig],
  ["sandbox", "sandbox", checkSandbox],
  ["worker", "bridge", checkWorker],
  ["database", "store", checkDatabase, "home"],
  ["routes", "config", checkRoutes, "config"],
  ["agents", "agent", checkAgents, "config"],
  ["skills", "skill", checkSkills, "config"],
  ["extensions", "extension", checkExtensions, "config"],
  ["mcp", "tool", checkMcp, "config"],
];

/** The usual advice for these is to continue a conversation, or to run this very command. */
const HINTS: Partial<Record<Layer, Text>> = {
  config: say("diagnostics.mendFile"),
  store: say("diagnostics.checkFile"),
  sandbox: say("diagnostics.reinstallSandboxAndCheck"),
  bridge: say("diagnostics.mendSandboxFirst"),
};

interface DoctorOptions extends Pick<Subject, "env" | "distFolder" | "version" | "staleParts"> {
  /** Hears of each check as it ends, in order. */
  onCheck?(check: Check): void;
}

/** Starts no host: it opens each part by itself, so it works when a host cannot start. */
export async function runDoctor(options: DoctorOptions): Promise<DoctorReport> {
  const { env, distFolder, version, onCheck } = options;
  const home = findHome(env);
  const log = openLog(home);
  const sandbox = await openSandbox({ env, log });
  const settings = openSettings(home, toolNames());
  const parts = { home, log, sandbox, settings, trust: new Trust(home), distFolder };
  const extensions = createExtensions(parts);
  const workspace = await resolveFolder(home, process.cwd()).catch(() => undefined);
  const subject = { ...options, ...parts, extensions, workspace };

  const obstacles = {
    home: !attempt(() => openHome(env)) && say("diagnostics.homeUnusable"),
    config: !attempt(() => settings.current()) && say("diagnostics.configUnreadable"),
  };
  const checks: Check[] = [];
  try {
    for (const [name, layer, examine, needs] of CHECKS) {
      const obstacle = needs && obstacles[needs];
      const check: Check = obstacle
        ? worded({ name, status: "skipped", summary: say("diagnostics.notChecked", { obstacle }), diagnostics: [] })
        : await runCheck(name, layer, examine, subject);

      for (const diagnostic of check.diagnostics) logDiagnostic(log, diagnostic);
      checks.push(check);
      onCheck?.(check);
    }
  } finally {
    await extensions.close();
  }

  const at = Date.now();
  const recent = listRecent(home).filter((diagnostic) => at - diagnostic.at < RECENT_MS);
  return { ok: checks.every(({ status }) => status !== "error"), version, at, checks, recent };
}

/** Even one that cannot be used, which its check then reports. */
export function findHome(env: NodeJS.ProcessEnv): Home {
  return attempt(() => openHome(env)) ?? locateHome(env);
}

/** Never rejects, so that one broken part hides no other. */
async function runCheck(name: CheckName, layer: Layer, examine: Examine, subject: Subject): Promise<Check> {
  const diagnostics: Diagnostic[] = [];
  const report: Report = (severity, finding, circumstances) => {
    diagnostics.push(diagnose({ layer, ...finding }, { ...circumstances, severity }));
  };

  let summary: Text = say("diagnostics.cannotBeUsed");
  try {
    summary = await examine(report, subject);
  } catch (error) {
    const failure = toFailure(error, layer);
    const hint = failure.layer === "bridge" ? undefined : textIn(failure, "hint");
    report("error", { ...failure, hint: hint ?? HINTS[failure.layer] });
  }

  const worst = (["error", "warning"] as const).find((level) => diagnostics.some(({ severity }) => severity === level));
  return worded({ name, status: worst ?? "ok", summary, diagnostics });
}
