import type { FileResult } from "../../protocol/changes.ts";
import type { ApplyResult, Draft, DraftFile, DraftPatch, DraftReview, DraftState } from "../../protocol/drafts.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import { shortId } from "../conversations/find.ts";
import { section } from "../rewind/report.ts";
import { exact, exactLine } from "../terminal/text.ts";

export function describeSize({ files, additions, deletions, commits, tooLarge, unfinished }: DraftState): string {
  if (tooLarge && files === 0) return "a file that is too large to apply";
  if (commits) return "commits, but no changed file";
  return `${countOf(files, "file")}, +${additions} -${deletions}${unfinished ? "; an apply was cut short" : ""}`;
}

export function describeDrafts(drafts: Draft[], withFolders: boolean): string {
  const lines = drafts.map((draft) => {
    const facts = [draft.running ? "running" : describeSize(draft), withFolders ? draft.folder : [], draft.name].flat();
    return `${shortId(draft.id)}  ${new Date(draft.createdAt).toLocaleString()}  ${facts.map(exactLine).join("  ")}\n`;
  });
  return lines.join("");
}

function remarksOn({ renamedFrom, merge, protected: isProtected }: DraftFile): string[] {
  return [
    renamedFrom === undefined ? [] : `was ${exactLine(renamedFrom)}`,
    { clean: [], merged: "merges with your changes", conflict: "conflicts with your changes" }[merge],
    isProtected ? "protected: it can make code run later" : [],
  ].flat();
}

export function describeReview(review: DraftReview, files: DraftFile[] = review.changes): string {
  const lines = files.map((file) => {
    const remarks = remarksOn(file).join("; ");
    const kind = file.renamedFrom === undefined ? file.kind : "moved";
    return `  ${kind.padEnd(8)}  ${exactLine(file.path)}${remarks && `  (${remarks})`}`;
  });
  const unlisted = review.files - review.changes.length;
  const more = unlisted > 0 ? [`  and ${unlisted.toLocaleString("en")} more`] : [];
  const title = `Draft ${shortId(review.id)} of ${exactLine(review.folder)}: ${exactLine(review.name)} (${describeSize(review)})`;
  return [title, ...lines, ...more, ...section("Stays in the draft:", review.uncovered), ""].join("\n");
}

/** `git apply` and `patch -p1` pass over the remarks. Only a terminal gets its odd characters spelt out. */
export function describePatch(parts: DraftPatch, changes: DraftFile[], inTerminal: boolean): string {
  const files = new Map(changes.map((file) => [file.path, file]));
  const texts = parts.map(({ path, text }) => {
    const file = files.get(path);
    const remarks = [file ? remarksOn(file) : [], text ? [] : `${file?.kind ?? "changed"}, which a patch cannot say`];
    return [...remarks.flat().map((remark) => `# ${exactLine(path)}: ${remark}\n`), text].join("");
  });
  return inTerminal ? exact(texts.join("")) : texts.join("");
}

export function describeApplied({ applied, conflicts, left, remaining }: ApplyResult, id: string): string {
  const short = shortId(id);
  const lines = [
    ...(conflicts.length > 0
      ? ["Conflicts, left as you have them:", ...conflicts.map((path) => `  ${exactLine(path)}`)]
      : []),
    ...section("Not applied:", left),
    applied.length > 0
      ? `Applied ${countOf(applied.length, "file")}. To take that back: belay draft undo ${short}`
      : "Nothing was applied.",
  ];
  if (remaining > 0) lines.push(`The draft keeps its changes to ${countOf(remaining, "file")}.`);
  if (conflicts.length > 0) lines.push(`To hand the conflicts to the agent: belay draft resolve ${short}`);
  return `${lines.join("\n")}\n`;
}

export function describeUndone({ restored, left }: FileResult): string {
  const done = `Took the apply back from ${countOf(restored.length, "file")}. Those changes are in the draft again.`;
  return [...section("Left as they are:", left), done, ""].join("\n");
}
