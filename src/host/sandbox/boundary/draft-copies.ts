import { join, relative, sep } from "node:path";
import picomatch from "picomatch";
import type { Extra } from "../../../protocol/conversations.ts";
import { isWithin, movePaths } from "../../base/paths.ts";
import { type Denial, namesFiles, pathPattern } from "./denials.ts";

/** Where no view works, a draft lies at a path of its own. So does a subagent's, which may be a copy of that copy. */
export interface Copied {
  /** The person's folder. */
  folder: string;
  copies: string[];
}

/** Takes the outermost conversation first. */
export function findCopies(...team: Pick<Extra, "draft">[]): Copied | undefined {
  const drafts = team.flatMap(({ draft }) => (draft?.copy ? { folder: draft.folder, copy: draft.copy } : []));
  return drafts[0] && { folder: drafts[0].folder, copies: [...new Set(drafts.map(({ copy }) => copy))] };
}

/** The person's own path that this one stands in for. */
export function originalOf(path: string, copied: Copied | undefined): string {
  return copied ? movePaths(path, { from: copied.copies, to: copied.folder }) : path;
}

/** Adds rules that deny in each copy what these deny in the folder, wherever their paths start. */
export function withCopiedDenials(rules: Denial[], copied: Copied | undefined, userHome: string): Denial[] {
  if (!copied) return rules;

  const { folder, copies } = copied;
  const added = rules.flatMap((rule) => {
    const { decision, match = "", base } = rule;
    // Any other starts at each of the conversation's folders, and so at the copy.
    const isAnchored = base !== undefined || /^\s*[/~]/.test(match);
    if (decision !== "deny" || !namesFiles(rule) || !isAnchored) return [];

    const { root, glob } = pathPattern(match, base ?? folder, userHome);
    const isInside = isWithin(folder, root);
    if (!isInside && !isWithin(root, folder)) return [];

    const globs = isInside ? [glob] : globsBelow(glob.split("/").filter(Boolean), relative(root, folder).split(sep));
    const start = isInside ? relative(folder, root) : "";
    return copies.flatMap((copy) => globs.map((rest) => ({ ...rule, base: join(copy, start), match: `./${rest}` })));
  });
  return [...rules, ...added];
}

/** What is left of a glob once these steps are taken. An empty one covers all that lies there. */
function globsBelow(parts: string[], steps: string[]): string[] {
  const [[part, ...laterParts], [step, ...laterSteps]] = [parts, steps];
  if (part === undefined || step === undefined) return [parts.join("/")];
  if (part === "**") return [...new Set([...globsBelow(laterParts, steps), ...globsBelow(parts, laterSteps)])];
  return picomatch(part, { dot: true })(step) ? globsBelow(laterParts, laterSteps) : [];
}
