import type { SubagentType } from "../../../protocol/subagents.ts";

export interface Definition extends SubagentType {
  instructions: string;
}

export const DEFAULT_TYPE = "general";

export const BUILT_IN: Definition[] = [
  {
    name: "general",
    description: "Does a task of several steps, and may change files.",
    readOnly: false,
    instructions: "Carry the task through, and check your work where you can.",
  },
  {
    name: "explorer",
    description: "Searches and reads to answer a question. It changes nothing.",
    readOnly: true,
    instructions:
      "Find the answer by searching widely first, and then reading only what matters. " +
      "Give the path and line for each claim, and say what you looked for and did not find.",
  },
  {
    name: "reviewer",
    description: "Reviews a change for faults. It changes nothing.",
    readOnly: true,
    instructions:
      "Review the work that the task names, or else the uncommitted changes. Read the code round each change, and its " +
      "callers. Look for wrong results, lost data, holes in security and missing tests, and not for matters of taste. " +
      "List what you found, the worst first, each with its path and line and an input that shows it. " +
      "If you found nothing, say so, and say what you checked.",
  },
].map((type) => ({ ...type, source: "builtin", notes: [] }));

/** What models have learnt to call them elsewhere. */
export const OTHER_NAMES = new Map([
  ["general-purpose", "general"],
  ["default", "general"],
  ["worker", "general"],
  ["explore", "explorer"],
  ["plan", "explorer"],
  ["review", "reviewer"],
  ["code-reviewer", "reviewer"],
]);

/** Names match whatever their letter case, and whether their words are joined by spaces, hyphens or underscores. */
export function typeName(typed: string): string {
  return typed
    .trim()
    .toLowerCase()
    .replace(/[\s_]+/g, "-");
}
