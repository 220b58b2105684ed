import type { Decision, Lapse } from "../../protocol/permission.ts";

// What the model is told about a call that did not end in the ordinary way. The call's card shows the same words.

export const NOT_STARTED = "The turn ended before this call had any effect. It is safe to make it again.";

export const INDETERMINATE =
  "This call was cut off while it ran, so it may have run in full, in part or not at all. " +
  "Do not repeat it before you have checked what happened.";

export const TASK_CUT_SHORT =
  "The turn was cut short while the subagent was at work. If the turn is continued, so is the subagent, and you get " +
  "its report. Do not hand out the task again.";

export const PLANNING =
  "This turn is in plan mode. Read, search and run commands as you need, but change nothing: edits are refused, and " +
  "commands can write only in $TMPDIR. End the turn by presenting your plan. The person approves it, or asks for changes.";

const LAPSES: Record<Lapse, string> = {
  unattended:
    "This call needs approval and nobody can answer, because Belay runs without a terminal. " +
    "Do not try to reach the same end another way. Do what you can without it, and say what is left.",
  timeout: "The approval expired with no answer. Nobody refused: make the same call again if the turn is continued.",
  window_closed:
    "The person closed the window before answering. Nobody refused: make the same call again if the turn is continued.",
  stop: "The turn was stopped while this call waited for approval.",
  restart: "Belay was interrupted while this call waited for approval. Nobody refused: it is safe to make it again.",
};

export function lapseText(lapse: Lapse): string {
  return `Not run. ${LAPSES[lapse]}`;
}

export function denialText({ by, detail }: Decision): string {
  switch (by) {
    case "person":
      return `The person denied this call${detail ? `, and said: ${detail}` : "."}\nDo not try to reach the same end another way.`;
    case "rule":
      return `Denied by the person's rule (${detail}). Do not try to reach the same end another way.`;
    case "boundary":
    case "always":
    case "mode":
    case "agent":
      return `Refused: ${detail}`;
    default:
      return `${lapseText(by)}${detail ? ` The person can allow it with ${detail}.` : ""}`;
  }
}

export const IN_A_DRAFT =
  "You work in a draft: a private copy of the folder, where edits and commands run unasked. The person will review the files as you leave them, and apply what they want. Commits and installed packages stay in the draft.";
