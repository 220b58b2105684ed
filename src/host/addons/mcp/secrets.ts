import { MASK } from "../../../protocol/mcp.ts";
import { hideKey } from "../../base/redact.ts";

export const SECRET_NAME: RegExp = /key|token|secret|passw|pwd|auth|credential|cookie|signature/i;
/** Anything shorter would also be found in ordinary text. */
const MIN_SECRET_LENGTH = 8;
const REDACTED = "[redacted]";

/** In an address, up to its last `@`, since people leave that unescaped in a password. */
const URL_PASSWORD = /(?<=\b[a-z][\w+.-]{0,30}:\/\/[^\s:/@]{0,200}:)[^\s/"']+(?=@)/gi;
/** In a query, a connection string, an option or a header. */
const NAMED_VALUE = /(?<![\w.-])([\w.-]{1,60})(?:=|: ?(?:(?:bearer|basic|token) )?(?!\/\/))([^\s&;"']+)/gi;
/** In a whole command line. */
const OPTION_IN_LINE = /(?<=\s)--([\w-]{1,60}) +["']?([^\s"'-][^\s"']*)/g;
const PATH = /^[/~.]/;
const VARIABLE = /^\$\{[\w:]+\}$/;

/** What of a server's entry must not be shown. */
export interface Secrets {
  /** Passwords and keys. They are taken out of all that the server says. */
  secrets: string[];
  /** Whatever else it is given in variables and headers. A result may hold these, but an error may not. */
  values: string[];
}

/** Notes a value that a server is given under a name, and returns it. */
export function noteValue({ secrets, values }: Secrets, name: string, value: string): string {
  const bare = value.replace(/^(bearer|basic|token) /i, "").trim();
  const list = SECRET_NAME.test(name) ? secrets : PATH.test(bare) ? [] : values;
  list.push(...new Set([bare, ...bare.split(/\r?\n/)].filter(({ length }) => length >= MIN_SECRET_LENGTH)));
  return value;
}

/** The passwords and keys that stand inside the words of a command line, or in addresses and connection strings. */
export function secretsIn(words: string[]): string[] {
  const found = words.flatMap((word, place) => [
    ...(word.match(URL_PASSWORD) ?? []),
    ...keysIn(word, words[place - 1]),
  ]);
  // A password such as `postgres` is also a word in ordinary results. An error loses it with its address.
  return found.filter((secret) => !/^[a-z]{1,8}$/.test(secret));
}

function keysIn(word: string, before = ""): string[] {
  const named = [...word.matchAll(NAMED_VALUE), ...word.matchAll(OPTION_IN_LINE)].filter(([, name = ""]) =>
    SECRET_NAME.test(name),
  );
  const isOptionsValue = /^-[\w-]+$/.test(before) && SECRET_NAME.test(before) && !word.startsWith("-");
  const keys = [...(isOptionsValue ? [word] : []), ...named.map(([, , value = ""]) => value)];
  return keys.filter((key) => key.length > 5 && !PATH.test(key) && !VARIABLE.test(key));
}

/** The words, with each such secret masked. */
export function maskWords(words: string[]): string[] {
  return words.map((word, place) =>
    keysIn(word, words[place - 1])
      .reduce((masked, key) => masked.replaceAll(key, MASK), word)
      .replace(URL_PASSWORD, maskLiteral),
  );
}

/** Puts back what `maskWords` hid. Nothing if a masked word does not stand for exactly one of those that were saved. */
export function unmaskWord(words: string[], place: number, saved: string[]): string | undefined {
  const look = (all: string[], at: number): string => (all[at] === MASK ? `${all[at - 1]} ${MASK}` : `${all[at]}`);
  const masked = maskWords(saved);
  const [fitting, ...others] = saved.filter((_, at) => look(masked, at) === look(words, place));
  if (others.length === 0) return fitting;
  return words.length === saved.length && look(masked, place) === look(words, place) ? saved[place] : undefined;
}

function maskLiteral(password: string): string {
  return VARIABLE.test(password) ? password : MASK;
}

export function hideSecrets(text: string, secrets: (string | undefined)[]): string {
  const spellings = secrets.flatMap((secret) => (secret ? [secret, decode(secret)] : []));
  return spellings.toSorted(longestFirst).reduce((rest, secret) => hideKey(rest, secret, REDACTED), text);
}

/** A failing program prints its settings. So here all that it was given is hidden, and the password in any address. */
export function hideInError(text: string, servers: Secrets[]): string {
  const given = servers.flatMap(({ secrets, values }) => [...secrets, ...values]);
  return hideSecrets(text, given).replace(URL_PASSWORD, REDACTED);
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function longestFirst(one: string, other: string): number {
  return other.length - one.length;
}
