import { relative, sep } from "node:path";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { ALWAYS_REBUILT } from "../checkpoints/ignoring.ts";
import type { CommandAssessment, JudgedCommand } from "./risk/command.ts";
import type { Word } from "./risk/script.ts";
import type { Situation } from "./rules.ts";

/** A command sees only the processes of its own sandbox. */
const SIGNALLERS = ["kill", "pkill", "killall"];
const REMOVERS = ["rm", "unlink", "rimraf"];
/** With no other option, git itself refuses these where work would be lost. */
const CHECKED_BY_GIT = new Map([
  ["git rm", /^(?:-[rq]+|--cached)$/],
  ["git branch", /^(?:-d|--delete)$/],
]);
const IN_SCRATCH = /^(?:\/tmp|\$TMPDIR|\$\{TMPDIR\})\/(?!.*\.\.)[^$`{]+$/;
/** What these destroy lies in the sandbox. */
const LOCAL =
  /^(?:rm|unlink|rimraf|shred|truncate|dd|p?kill|killall|ch(?:mod|own|grp)|find|tar|sqlite3|git (?!push).*)$/;
const MAX_FOLDERS = 16;

/**
 * Whether a destructive script in the sandbox only tidies up, and so destroys nothing of the person's. It spares them
 * questions and is no safeguard: any program can delete a file, which is what checkpoints are for.
 */
export function onlyTidiesUp({ commands, findings }: CommandAssessment, situation: Situation): boolean {
  const isDestructive = ({ risk }: { risk: string }): boolean => risk === "destructive";
  if (findings.some(isDestructive)) return false;

  const folders = workingFolders(commands, situation);
  return commands.filter(({ findings }) => findings.some(isDestructive)).every(isTidying);

  function isTidying({ name, args }: JudgedCommand): boolean {
    if (SIGNALLERS.includes(name)) return true;

    const options = args.filter(({ value }) => value.startsWith("-")).map(({ value }) => value);
    const safeOption = CHECKED_BY_GIT.get(name);
    if (safeOption) return args.every(({ fixed }) => fixed) && options.every((option) => safeOption.test(option));
    if (!REMOVERS.includes(name) || !folders || options.includes("--")) return false;

    const recursive = name === "rimraf" || options.some((option) => /^-[a-z]*r|^--r/i.test(option));
    const operands = args.filter(({ value }) => !value.startsWith("-"));
    return operands.every((word) => folders.every((folder) => isDisposable(word, folder, recursive, situation)));
  }
}

/** Whether a command could reach some host without asking. */
export function hasWayOut({ network, granted, config }: Situation): boolean {
  const isWayOut = (kind = ""): boolean => ["host", "network"].includes(kind);
  return (
    network ||
    [...granted].some((key) => isWayOut(key.split(" ")[0])) ||
    config.rules.some(({ tool, decision }) => decision === "allow" && isWayOut(tool))
  );
}

/** Whether whatever a script destroys lies in its sandbox, or on a host that it must first ask for. */
export function destroysOnlyFiles({ commands }: CommandAssessment, situation: Situation): boolean {
  const destructive = commands.filter(({ findings }) => findings.some(({ risk }) => risk === "destructive"));
  return destructive.every(({ name }) => LOCAL.test(name)) || !hasWayOut(situation);
}

/** Every folder that a command of the script may run in. Nothing if that cannot be told from its text. */
function workingFolders(commands: JudgedCommand[], { boundary }: Situation): string[] | undefined {
  let folders = [boundary.workspace];

  for (const { name, args, words } of commands) {
    if (["pushd", "popd"].includes(name) || (name === "env" && words.some((word) => /^-\w*C|^--chdir/.test(word)))) {
      return undefined;
    }
    if (name !== "cd") continue;

    const [to] = args;
    if (!to?.fixed || to.value.startsWith("-") || folders.length > MAX_FOLDERS) return undefined;
    folders = [...new Set([...folders, ...folders.map((from) => absolutePath(to.value, from, boundary.userHome))])];
  }
  return folders;
}

function isDisposable({ value, fixed }: Word, folder: string, recursive: boolean, situation: Situation): boolean {
  const { boundary, created } = situation;
  // A workspace may itself lie under /tmp.
  const mayReach = (own: string): boolean => isWithin("/tmp", own) && value.startsWith("/tmp/");
  if (!fixed) return IN_SCRATCH.test(value) && !boundary.writable.some(mayReach);

  const path = attempt(() => realPath(absolutePath(value, folder, boundary.userHome)));
  if (!path || boundary.writable.some((given) => isWithin(path, given))) return false;

  const root = boundary.writable.find((given) => isWithin(given, path));
  if (!root) return isWithin(boundary.own.scratch, path) || isWithin(realPath("/tmp"), path);

  const names = relative(root, path).split(sep);
  if (names.some((name) => ALWAYS_REBUILT.includes(name))) return true;
  return inspect(path) ? created(path) : !recursive;
}
