import { existsSync, readFileSync } from "node:fs";
import { isAbsolute } from "node:path";
import { parse } from "jsonc-parser";
import type { Home } from "../base/home.ts";
import { hideKey } from "../base/redact.ts";
import { decodeLossily } from "../base/text.ts";
import { attempt } from "../sandbox/inspect.ts";
import { SECRET_NAME } from "./mcp/secrets.ts";
import { hideLikelySecrets } from "./skills/report.ts";

/** Anything shorter would also be found in ordinary text. */
const MIN_SECRET_LENGTH = 8;
const HOLDS_SECRETS = /^(env|environment|headers|args|flags)$/;

const MARK = "[key]";
const PRIVATE_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|$)/gs;

/** For text that leaves the machine: takes out the secrets that Belay knows, and any that look like one. */
export function hideAllKeys(text: string, home: Home, env: NodeJS.ProcessEnv, further: Iterable<string> = []): string {
  // PWD has a secret's name, and a server's arguments hold folders.
  const known = [...new Set([...findSecrets(home, env), ...further])].sort((one, other) => other.length - one.length);
  const secrets = known.filter((secret) => !(isAbsolute(secret) && existsSync(secret)));
  const hidden = secrets.reduce((rest, secret) => hideStart(hideKey(rest, secret, MARK), secret), text);
  return hideLikelySecrets(hidden.replace(PRIVATE_KEY, MARK), MARK);
}

/** A title or a summary may have been cut in the middle of a key. */
function hideStart(text: string, secret: string): string {
  const [first = "", ...others] = text.split(secret.slice(0, MIN_SECRET_LENGTH));
  const rest = secret.slice(MIN_SECRET_LENGTH);

  return others.reduce((hidden, after) => {
    const cut = after.indexOf("…");
    const isCutKey = cut !== -1 && rest.startsWith(after.slice(0, cut));
    return hidden + (isCutKey ? MARK + after.slice(cut) : secret.slice(0, MIN_SECRET_LENGTH) + after);
  }, first);
}

/** As much of a file as makes sense, even with a mistake in it. */
export function readLeniently(file: string): unknown {
  const text = attempt(() => decodeLossily(readFileSync(file)));
  return parse(text ?? "", [], { allowTrailingComma: true });
}

/** The longest first, since one may hold another. */
export function findSecrets(home: Home, env: NodeJS.ProcessEnv): string[] {
  const files = [home.configFile, home.credentialsFile, home.serverFile, home.mcpCredentialsFile];
  const inFiles = files.flatMap((file) => secretsIn(readLeniently(file), false));
  // A variable that the configuration names holds a key, whatever it is called.
  const named = inFiles.flatMap((text) => text.match(/\w+/g) ?? []);
  const inVariables = Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_NAME.test(name) || named.includes(name) ? value.trim() : [],
  );

  // The name of a variable that is set is no secret, and says where to look.
  const literal = inFiles.filter((text) => !Object.hasOwn(env, text));
  return [...literal, ...inVariables]
    .filter(({ length }) => length >= MIN_SECRET_LENGTH)
    .sort((one, other) => other.length - one.length);
}

function secretsIn(value: unknown, isSecret: boolean): string[] {
  if (typeof value === "string") return isSecret ? [value.trim()] : [];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) =>
    secretsIn(inner, isSecret || SECRET_NAME.test(key) || HOLDS_SECRETS.test(key)),
  );
}
