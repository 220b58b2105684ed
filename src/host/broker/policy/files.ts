import type { Rule } from "../../../protocol/config.ts";
import type { Reason } from "../../../protocol/permission.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { type Boundary, isHidden, isReadable, isWritable, runsCodeLater } from "../../sandbox/boundary/boundary.ts";
import { protectedPaths } from "../../sandbox/git.ts";
import { attempt } from "../../sandbox/inspect.ts";
import {
  allow,
  askUnlessGranted,
  deny,
  denyByRule,
  describeRule,
  matchesPath,
  type NeedOf,
  type Ruling,
  rulesFor,
  type Situation,
  withWhy,
} from "./rules.ts";

const WRITERS = ["write", "edit"];

const OUTSIDE: Reason = { code: "outside", text: "The path is outside the conversation's folders." };
const GUARDED: Reason = {
  code: "guarded",
  text: "The workspace holds your home folder or Belay's, so each write asks.",
};
const RUNS_LATER: Reason = { code: "runs_later", text: "This file can make code run later, outside the sandbox." };

/** A rule for `read` covers the other tools that read, and one for `write` or `edit` covers all that write. */
export function ruleOnRead(tool: string, path: string, situation: Situation): Ruling {
  const tools = [tool, "read"];
  const refusal = refuse(tools, path, situation);
  if (refusal) return refusal;

  const { mode, boundary } = situation;
  const inside = isReadable(boundary, path);
  if (mode === "yolo" || (mode === "auto_edit" && inside)) return allow("mode", mode);

  const rule = findAllowRule(tools, path, inside, situation);
  if (rule) return allow("rule", describeRule(rule));

  if (inside) return askUnlessGranted(situation, [{ key: "read", scope: "reads in this workspace" }]);
  return askUnlessGranted(situation, [{ key: `read ${path}`, scope: `reading ${path}` }], [OUTSIDE]);
}

export function ruleOnWrite(tool: string, path: string, situation: Situation): Ruling {
  const tools = [tool, ...WRITERS];
  const refusal = refuse(tools, path, situation);
  if (refusal) return refusal;

  const { mode, boundary } = situation;
  const inside = isWritable(boundary, path);
  const guarded = !inside && boundary.folders.some((folder) => isWithin(folder, path));
  const place = inside ? [] : [guarded ? GUARDED : OUTSIDE];
  if (isProtected(boundary, path)) return { kind: "ask", reasons: [...place, RUNS_LATER] };
  if (inside && mode !== "default") return allow("mode", mode);

  const rule = findAllowRule(tools, path, inside, situation);
  if (rule) return allow("rule", describeRule(rule));

  if (inside) return askUnlessGranted(situation, [{ key: "write", scope: "edits in this workspace" }]);
  if (guarded) return { kind: "ask", reasons: place };
  return askUnlessGranted(situation, [{ key: `write ${path}`, scope: `writing ${path}` }], place);
}

/** One more path that a command may write. The rules for `write` apply to it. */
export function ruleOnMount({ path, why }: NeedOf<"mount">, situation: Situation): Ruling {
  const { boundary } = situation;
  if (boundary.hidden.some((secret) => isWithin(path, secret))) {
    return deny("boundary", `${path} is or holds Belay's home or a place for credentials. Ask for a narrower path.`);
  }
  const refusal = refuse(WRITERS, path, situation);
  if (refusal) return refusal;

  const reasons = [{ code: "mount", text: withWhy(`It asks to write in ${path}.`, why) }];
  if (isProtected(boundary, path)) return { kind: "ask", reasons: [...reasons, RUNS_LATER] };

  const rule = findAllowRule(WRITERS, path, false, situation);
  if (rule) return allow("rule", describeRule(rule));
  return askUnlessGranted(situation, [{ key: `mount ${path}`, scope: `commands to write in ${path}` }], reasons);
}

/** Letter case is ignored, as some file systems do for a folder that is yet to be made. */
function isProtected(boundary: Boundary, path: string): boolean {
  if (runsCodeLater(boundary, path)) return true;

  const places = boundary.folders.flatMap(protectedPaths).map((place) => attempt(() => realPath(place)) ?? place);
  return places.some((place) => isWithin(place.toLowerCase(), path.toLowerCase()));
}

function refuse(tools: string[], path: string, { boundary, config }: Situation): Ruling | undefined {
  if (isHidden(boundary, path)) {
    return deny("boundary", `${path} is in Belay's home or a place for credentials, which no mode opens.`);
  }

  return denyByRule(config.rules, tools, (match) => matchesPath(match, path, boundary));
}

/** A rule reaches beyond the conversation's folders only by naming the place from the root or the home folder. */
function findAllowRule(
  tools: string[],
  path: string,
  inside: boolean,
  { boundary, config }: Situation,
): Rule | undefined {
  return rulesFor(config.rules, tools, "allow").find(({ match }) =>
    match ? (inside || /^\s*[/~]/.test(match)) && matchesPath(match, path, boundary) : inside,
  );
}
