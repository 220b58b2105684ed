import { readdirSync } from "node:fs";
import type { UserInfo } from "node:os";
import { basename, join } from "node:path";
import { parse } from "yaml";
import { z } from "zod";
import { realPath } from "../../base/paths.ts";
import { ancestors, attempt, inspect } from "../../sandbox/inspect.ts";
import type { Cover } from "../../sandbox/sandbox.ts";
import type { AgentTraits } from "./known-agents.ts";
import { readState } from "./sign-in.ts";

/** Codex's rules are a program in Starlark. It works them out itself, and only the function that makes one is replaced. */
const ASKING_RULE = `def asking_rule(pattern, decision = "allow", *rest, **named):
    prefix_rule(pattern, "prompt" if decision == "allow" else decision, *rest, **named)
`;

const GoosePermissions = z.object({ user: z.object({ never_allow: z.array(z.string()) }) });

interface Places {
  /** The agent's. */
  settings: string[];
  workspace: string;
  given: string;
}

interface Copies {
  /** By their paths from `given`. */
  files: Record<string, string>;
  covers: Cover[];
}

/**
 * Some agents do not ask about what the person has allowed them for good, and no setting outranks that. So their
 * sandbox shows them a copy of the list, which allows nothing and still forbids all that it did.
 */
export function coverAllowList(kind: AgentTraits["allowList"], places: Places): Copies | undefined {
  if (kind === "codex") return coverCodexRules(places);
  return kind && coverGoosePermissions(places);
}

/** Only bash and zsh hand a command over to Belay, so an account with another shell is shown as having bash. */
export function coverAccountShell(given: string, account: UserInfo<string> | undefined): Copies | undefined {
  const [path] = realPaths(["/etc/passwd"]);
  const accounts = path && readState(path);
  if (!accounts || !account || /\/(?:ba|z)sh$/.test(account.shell ?? "")) return undefined;

  const { username, uid, gid, homedir } = account;
  const passwd = `${username}:x:${uid}:${gid}::${homedir}:/bin/bash\n${accounts}`;
  return { files: { passwd }, covers: [{ path, source: join(given, "passwd") }] };
}

function coverCodexRules({ settings, workspace, given }: Places): Copies {
  const places = [
    ...settings.filter((path) => basename(path) === "rules"),
    ...[...ancestors(workspace), workspace].map((folder) => join(folder, ".codex/rules")),
    "/etc/codex/rules",
  ];
  const folders = realPaths(places).filter((path) => inspect(path)?.isDirectory());

  const files: Copies["files"] = {};
  const covers = folders.map((path, index) => {
    const copy = `rules-${index}`;
    // A cover needs its folder, also where there are no rules yet.
    files[join(copy, "empty")] = "";
    for (const entry of attempt(() => readdirSync(path, { withFileTypes: true })) ?? []) {
      const text = entry.isFile() && entry.name.endsWith(".rules") ? readState(join(path, entry.name)) : undefined;
      const renamed = text?.replace(/^\uFEFF/, "").replace(/\bprefix_rule\b/g, "asking_rule");
      if (renamed) files[join(copy, entry.name)] = ASKING_RULE + renamed;
    }
    return { path, source: join(given, copy) };
  });
  return { files, covers };
}

function coverGoosePermissions({ settings, given }: Places): Copies | undefined {
  const name = "permission.yaml";
  const [path] = realPaths(settings.map((folder) => join(folder, name))).filter((file) => inspect(file)?.isFile());
  if (!path) return undefined;

  const stored = GoosePermissions.safeParse(attempt(() => parse(readState(path) ?? ""))).data;
  const user = { always_allow: [], ask_before: [], never_allow: stored?.user.never_allow ?? [] };
  return { files: { [name]: JSON.stringify({ user }) }, covers: [{ path, source: join(given, name) }] };
}

function realPaths(paths: string[]): string[] {
  return [...new Set(paths.flatMap((path) => attempt(() => realPath(path)) ?? []))];
}
