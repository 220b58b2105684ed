import { readFileSync } from "node:fs";
import { parse } from "jsonc-parser";
import { SECRET_NAME } from "../../addons/mcp/config.ts";
import { hideLikelySecrets } from "../../addons/skills/checks.ts";
import type { Home } from "../../base/home.ts";
import { hideKey } from "../../base/redact.ts";
import { decodeLossily } from "../../base/text.ts";
import { attempt } from "../../sandbox/inspect.ts";

/** Anything shorter would also be found in ordinary text. */
const MIN_SECRET_LENGTH = 8;
const HOLDS_SECRETS = /^(env|headers|args|flags)$/;

/** The last line of defence: it takes the secrets that Belay knows, and any that look like one, out of every text. */
export function scrub<Value>(value: Value, home: Home, env: NodeJS.ProcessEnv): Value {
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
export function readLeniently(file: string): unknown {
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
