import { error, type Remark } from "./remark.ts";

const SECRETS: Record<string, RegExp> = {
  "a private key": /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----$/g,
  "an access key": /\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bAIza[\w-]{35}/g,
  "a token": /\b(?:sk-(?=[\w-]{0,60}\d)|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w-]{20,200}/g,
  "a password in an address": /(?<=:\/\/[\w.-]{1,60}:)(?=[^\s@]{0,60}\d)[^\s@/$<{]{8,100}(?=@)/g,
  "a key or a password":
    /(?:(?:api[_-]?key|access[_-]?key|secret|token|password)["']?\s{0,3}[:=]\s{0,3}["']?|Bearer )(?=[\w+/-]{0,60}\d)([\w+/-]{16,200})(?![\w.(])/gi,
};
const PLACEHOLDER = /example|your|xxxx|placeholder|redacted|changeme|dummy|[_-]here/i;

const MACHINE_PATH =
  /(?<![\w.:/~})>\]-])(?:file:\/\/)?\/(?:home|Users|Volumes|mnt)\/(?!(?:user-?name|your[\w-]*|you|name|linuxbrew|Shared)\b)\w[\w.-]*\/[\w./-]*|(?<![\w.:/~})>\]-])\/root\/[\w./-]+|\b[A-Z]:[\\/]{1,2}(?!Windows|Program|path\b|Users[\\/]+(?:[<%]|user-?name|your))\w[\w.-]*[\\/][\w.\\/-]*/g;

/** A secret is never quoted. */
export function checkLeaks(text: string): Remark[] {
  return text.split("\n").flatMap((row, index) => {
    const [kind] = Object.entries(SECRETS).find(([, pattern]) => holdsSecret(row.trimEnd(), pattern)) ?? [];
    if (kind)
      return [error("SECRET", index + 1, `This looks like ${kind}. Take it out, and replace it if it is real.`)];

    const [path] = row.match(MACHINE_PATH) ?? [];
    if (!path) return [];
    const message = `${path.replace(/\.$/, "").slice(0, 200)} is a path on one machine. Use one relative to the skill or the workspace.`;
    return [error("MACHINE_PATH", index + 1, message)];
  });
}

/** Takes out whatever has the look of a secret, be it a placeholder or not. */
export function hideLikelySecrets(text: string, mask: string): string {
  return Object.values(SECRETS).reduce((hidden, pattern) => hidden.replace(pattern, mask), text);
}

function holdsSecret(row: string, pattern: RegExp): boolean {
  return [...row.matchAll(pattern)].some(([whole, value = whole]) => !PLACEHOLDER.test(value));
}
