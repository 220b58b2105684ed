const ASSIGNMENT = /^([A-Za-z_]\w*)=(.*)$/s;

/** A command as a server's own page gives it for a shell: with quotes, continued lines and variables in front. */
export function readCommandLine(line: string): { command?: string; args: string[]; env?: Record<string, string> } {
  const words = (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [])
    .filter((word) => word !== "\\")
    .map((word) => word.replace(/(["'])(.*?)\1/g, "$2"));

  const env: [string, string][] = [];
  for (const word of words) {
    const [, name, value = ""] = ASSIGNMENT.exec(word) ?? [];
    if (!name) break;
    env.push([name, value.replace(/^\$(\w+)$/, (_whole, variable) => `\${${variable}}`)]);
  }

  const [command, ...args] = words.slice(env.length);
  return { command, args, env: env.length > 0 ? Object.fromEntries(env) : undefined };
}
