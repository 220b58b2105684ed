import { availableParallelism, release, totalmem } from "node:os";
import type { Diagnostic, DoctorReport } from "../../../protocol/diagnostics.ts";
import { findSecrets, readLeniently } from "../../addons/known-keys.ts";
import { hideLikelySecrets } from "../../addons/skills/report.ts";
import type { Home } from "../../base/home.ts";
import { readLog } from "../../base/log/files.ts";
import { hideKey } from "../../base/redact.ts";
import { attempt } from "../../sandbox/inspect.ts";

const LOG_RECORDS = 2000;
const WITHHELD = "[withheld]";

/** The settings whose text is a name or a choice. All other text is withheld, and so is that of a setting added later. */
const PLAIN_SETTING =
  /^(defaultModel|defaultMode|fallbackModels\/\d+|titles\/model|toolExecution|rules\/\d+\/(tool|decision)|assistants\/[^/]+\/(agent|model|mode)|agents\/[^/]+\/protocol|mcpServers\/[^/]+\/(type|transport)|routes\/[^/]+\/(api|preset|platform|models\/\d+\/(id|input\/\d+)|retry\/alsoRetry\/\d+|compat\/\w+))$/;
/** Even a number may be a secret here. */
const FREE_FORM_SETTING = /\/(env|headers|args|flags)\/|^mcpServers\/.*(?<!Seconds)$/;
const ADDRESS_SETTING = /\/(baseUrl|endpoint|url|serverUrl|httpUrl)$/;

/** What somebody who helps needs to know. It is built from what is known to be harmless, and then scrubbed as well. */
export function makeBundle(report: DoctorReport, home: Home, env: NodeJS.ProcessEnv): object {
  const bundle = {
    belay: report.version,
    madeAt: new Date(report.at).toISOString(),
    system: {
      platform: process.platform,
      release: release(),
      architecture: process.arch,
      cores: availableParallelism(),
      memoryBytes: totalmem(),
      node: process.versions.node,
    },
    ok: report.ok,
    checks: report.checks.map(({ phrases, ...check }) => ({
      ...check,
      diagnostics: check.diagnostics.map(withoutDetail),
    })),
    recent: report.recent.map(withoutWords),
    config: outline(readLeniently(home.configFile), []) ?? null,
    log: attempt(() => readLog(home, { limit: LOG_RECORDS })) ?? [],
  };
  return scrub(bundle, home, env);
}

/** A check's message is Belay's own, except where it passes on a provider's, or an error that nobody foresaw. */
function withoutDetail(diagnostic: Diagnostic): Partial<Diagnostic> {
  const { detail, phrases, ...rest } = diagnostic;
  return diagnostic.layer === "provider" || diagnostic.code === "INTERNAL" ? withoutWords(diagnostic) : rest;
}

/** In a run, a provider, an agent or an extension may have repeated the prompt in its complaint. */
function withoutWords(diagnostic: Diagnostic): Partial<Diagnostic> {
  const { at, layer, code, severity, scope, recoverable, status, requestId, correlationId, conversationId } =
    diagnostic;
  return { at, layer, code, severity, scope, recoverable, status, requestId, correlationId, conversationId };
}

function outline(value: unknown, path: string[]): unknown {
  if (Array.isArray(value)) return value.map((item, index) => outline(item, [...path, String(index)]));
  if (typeof value === "object" && value !== null) {
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, outline(inner, [...path, key])]));
  }

  const setting = path.join("/");
  if (typeof value === "number") return FREE_FORM_SETTING.test(setting) ? WITHHELD : value;
  if (typeof value !== "string" || PLAIN_SETTING.test(setting)) return value;
  return (ADDRESS_SETTING.test(setting) && URL.parse(value)?.origin) || WITHHELD;
}

/** The last line of defence: it takes the secrets that Belay knows, and any that look like one, out of every text. */
function scrub<Value>(value: Value, home: Home, env: NodeJS.ProcessEnv): Value {
  const secrets = findSecrets(home, env);

  function scrubText(text: string): string {
    const known = secrets.reduce((rest, secret) => hideKey(rest, secret), text);
    const hidden = hideLikelySecrets(known, "[key]");
    const homeless = hidden.replaceAll(home.root, "$BELAY_HOME");
    return home.userHome.length > 1 ? homeless.replaceAll(home.userHome, "~") : homeless;
  }

  return JSON.parse(JSON.stringify(value), (_, item: unknown) => {
    if (typeof item === "string") return scrubText(item);
    if (typeof item !== "object" || item === null || Array.isArray(item)) return item;
    return Object.fromEntries(Object.entries(item).map(([key, inner]) => [scrubText(key), inner]));
  });
}
