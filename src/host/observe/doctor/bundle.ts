import { readFileSync } from "node:fs";
import { availableParallelism, release, totalmem } from "node:os";
import { parse } from "jsonc-parser";
import type { Diagnostic, DoctorReport } from "../../../protocol/diagnostics.ts";
import { SECRET_NAME } from "../../addons/mcp/secrets.ts";
import { hideLikelySecrets } from "../../addons/skills/report.ts";
import type { Home } from "../../base/home.ts";
import { readLog } from "../../base/log/files.ts";
import { hideKey } from "../../base/redact.ts";
import { decodeLossily } from "../../base/text.ts";
import { attempt } from "../../sandbox/inspect.ts";

const LOG_RECORDS = 2000;
const WITHHELD = "[withheld]";

/** The settings whose text is a name or a choice. All other text is withheld, and so is that of a setting added later. */
const PLAIN_SETTING =
  /^(defaultModel|defaultMode|fallbackModels\/\d+|titles\/model|toolExecution|rules\/\d+\/(tool|decision)|assistants\/[^/]+\/(agent|model|mode)|agents\/[^/]+\/protocol|mcpServers\/[^/]+\/(type|transport)|routes\/[^/]+\/(api|preset|platform|models\/\d+\/(id|input\/\d+)|retry\/alsoRetry\/\d+|compat\/\w+))$/;
/** Even a number may be a secret here. */
const FREE_FORM_SETTING = /\/(env|headers|args|flags)\/|^mcpServers\/.*(?<!Seconds)$/;
const ADDRESS_SETTING = /\/(baseUrl|endpoint|url|serverUrl|httpUrl)$/;
/** Anything shorter would also be found in ordinary text. */
const MIN_SECRET_LENGTH = 8;
const HOLDS_SECRETS = /^(env|environment|headers|args|flags)$/;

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
    checks: report.checks.map((check) => ({ ...check, diagnostics: check.diagnostics.map(withoutDetail) })),
    recent: report.recent.map(withoutWords),
    config: outline(readLeniently(home.configFile), []) ?? null,
    log: attempt(() => readLog(home, { limit: LOG_RECORDS })) ?? [],
  };
  return scrub(bundle, home, env);
}

/** A check's message is Belay's own, except where it passes on a provider's, or an error that nobody foresaw. */
function withoutDetail(diagnostic: Diagnostic): Partial<Diagnostic> {
  const { detail, ...rest } = diagnostic;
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
  const secrets = findSecrets(home, env).sort((one, other) => other.length - one.length);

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

/** As much of a file as makes sense, even with a mistake in it. */
function readLeniently(file: string): unknown {
  const text = attempt(() => decodeLossily(readFileSync(file)));
  return parse(text ?? "", [], { allowTrailingComma: true });
}

function findSecrets(home: Home, env: NodeJS.ProcessEnv): string[] {
  const files = [home.configFile, home.credentialsFile, home.serverFile, home.mcpCredentialsFile];
  const inFiles = files.flatMap((file) => secretsIn(readLeniently(file), false));
  // A variable that the configuration names holds a key, whatever it is called.
  const named = inFiles.flatMap((text) => text.match(/\w+/g) ?? []);
  const inVariables = Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_NAME.test(name) || named.includes(name) ? value.trim() : [],
  );

  // The name of a variable that is set is no secret, and says where to look.
  const literal = inFiles.filter((text) => !Object.hasOwn(env, text));
  return [...literal, ...inVariables].filter(({ length }) => length >= MIN_SECRET_LENGTH);
}

function secretsIn(value: unknown, isSecret: boolean): string[] {
  if (typeof value === "string") return isSecret ? [value.trim()] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    secretsIn(inner, isSecret || SECRET_NAME.test(key) || HOLDS_SECRETS.test(key)),
  );
}
