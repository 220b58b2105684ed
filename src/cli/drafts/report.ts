import type { FileResult } from "../../protocol/changes.ts";
import type { ApplyResult, Draft, DraftDiff, DraftFile, DraftReview, DraftState } from "../../protocol/drafts.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import { shortId } from "../conversations/find.ts";
import { section } from "../rewind/report.ts";
import { exact, exactLine, proseLine } from "../terminal/text.ts";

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

/** As git writes it, so that `git apply` and `patch -p1` take it. Only a terminal gets its odd characters spelt out. */
export function describeDiff(
  { path, patch, note, oldMode, mode }: DraftDiff,
  file: DraftFile | undefined,
  inTerminal: boolean,
): string {
  const source = file?.renamedFrom ?? path;
  const name = (prefix: string, text: string): string =>
    /["\\\p{Cc}]/u.test(text) ? JSON.stringify(prefix + text) : prefix + text;
  const [old, now] = [name("a/", source), name("b/", path)];
  const remarks = [note ?? [], file ? remarksOn(file) : []]
    .flat()
    .map((text) => `# ${exactLine(path)}: ${proseLine(text)}\n`);

  const gitMode = (bits: number): string => (bits & 0o100 ? "100755" : "100644");
  const [was, is] = [oldMode, mode].map((bits) => (bits === undefined ? undefined : gitMode(bits)));
  // With no patch and a note, the content is missing, and git must not make or delete the file.
  const isWhole = patch !== "" || note === undefined;
  const headers = [
    isWhole && is && file?.kind === "added" ? `new file mode ${is}` : [],
    isWhole && was && file?.kind === "deleted" ? `deleted file mode ${was}` : [],
    was && is && was !== is ? [`old mode ${was}`, `new mode ${is}`] : [],
    source === path ? [] : [`rename from ${name("", source)}`, `rename to ${name("", path)}`],
  ].flat();

  // A tab tells `patch` where a name with a space ends.
  const side = (mark: string, text: string): string =>
    `${mark} ${text}${text.includes(" ") && !inTerminal ? "\t" : ""}`;
  if (patch) {
    headers.push(side("---", file?.kind === "added" ? "/dev/null" : old));
    headers.push(side("+++", file?.kind === "deleted" ? "/dev/null" : now));
  }
  const body = headers.length > 0 ? [`diff --git ${old} ${now}`, ...headers, patch].join("\n") : "";
  const text = remarks.join("") + body || `# ${exactLine(path)}: ${file?.kind ?? "changed"}, and empty\n`;
  return inTerminal ? exact(text) : text;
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
