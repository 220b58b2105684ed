import type { Rule } from "../../protocol/config.ts";
import type { Reason } from "../../protocol/permission.ts";
import { isHidden, isReadable, isWritable, runsCodeLater } from "../boundary/boundary.ts";
import { isWithin } from "../boundary/paths.ts";
import { describeRule, matchesPath, rulesFor } from "./rules.ts";
import { allow, askUnlessGranted, deny, type Ruling, type Situation } from "./ruling.ts";

const OUTSIDE: Reason = { code: "outside", text: "The path is outside the conversation's folders." };
const GUARDED: Reason = {
  code: "guarded",
  text: "The workspace holds your home folder or Belay's, so each write asks.",
};
const RUNS_LATER: Reason = { code: "runs_later", text: "This file can make code run later, outside the sandbox." };

/** A rule for `read` covers the other tools that read, and one for `write` or `edit` covers both. */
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

export function ruleOnWrite(path: string, situation: Situation): Ruling {
  const tools = ["write", "edit"];
  const refusal = refuse(tools, path, situation);
  if (refusal) return refusal;

  const { mode, boundary } = situation;
  const inside = isWritable(boundary, path);
  const guarded = !inside && boundary.folders.some((folder) => isWithin(folder, path));
  const place = inside ? [] : [guarded ? GUARDED : OUTSIDE];
  if (runsCodeLater(boundary, path)) return { kind: "ask", reasons: [...place, RUNS_LATER] };
  if (inside && mode !== "default") return allow("mode", mode);

  const rule = findAllowRule(tools, path, inside, situation);
  if (rule) return allow("rule", describeRule(rule));

  if (inside) return askUnlessGranted(situation, [{ key: "write", scope: "edits in this workspace" }]);
  if (guarded) return { kind: "ask", reasons: place };
  return askUnlessGranted(situation, [{ key: `write ${path}`, scope: `writing ${path}` }], place);
}

function refuse(tools: string[], path: string, { boundary, config }: Situation): Ruling | undefined {
  if (isHidden(boundary, path)) {
    return deny("boundary", `${path} is in Belay's home or a place for credentials, which no mode opens.`);
  }

  const rule = rulesFor(config.rules, tools, "deny").find(({ match }) => !match || matchesPath(match, path, boundary));
  return rule && deny("rule", describeRule(rule));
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
