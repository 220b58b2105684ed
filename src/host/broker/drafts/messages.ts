import { join } from "node:path";
import type { DraftComments } from "../../../protocol/drafts.ts";
import { usageError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { inView } from "../../base/view.ts";
import { inspect } from "../../sandbox/inspect.ts";
import type { Copies } from "../checkpoints/copies.ts";
import { ABSENT, type Entry } from "../checkpoints/entry.ts";
import { hasMarks, MARKS, mergeContents, splitLines } from "../checkpoints/merge.ts";
import type { Draft } from "./draft.ts";
import { findPersonsMoves } from "./moves.ts";
import type { Item, Review } from "./review.ts";

const QUOTED_LINES = 10;
const QUOTED_CHARS = 300;

/** Gives a path as the agent knows it. */
type Namer = (path: string) => string;

function contentOf(copies: Copies, entry: Entry): Buffer | undefined {
  return entry.kind === "file" && copies.has(entry.hash) ? copies.read(entry.hash) : undefined;
}

/** The message that carries the person's comments, each with the line that it is about. */
export function describeComments(
  copies: Copies,
  { listed }: Review,
  { comments, text }: DraftComments,
  name: Namer,
): string {
  const described = comments.map(({ path, line, fromLine = line, side, text }) => {
    const item = listed.find((one) => one.path === path);
    if (!item) throw usageError("INVALID_INPUT", say("changes.notChangedInDraft", { path }));

    const content = contentOf(copies, side === "old" ? item.before : item.after);
    const lines = content ? splitLines(content) : [];
    if (line > lines.length) throw usageError("INVALID_INPUT", say("changes.noSuchLine", { path, line }));
    if (fromLine > line) throw usageError("INVALID_INPUT", say("changes.linesReversed", { fromLine, path, line }));

    const quoted = lines
      .slice(fromLine - 1, line)
      .slice(0, QUOTED_LINES)
      .map((one) => `> ${Buffer.from(one, "latin1").toString().trimEnd().slice(0, QUOTED_CHARS).toWellFormed()}\n`);
    const span = fromLine === line ? line : `${fromLine}-${line}`;
    return `${name(path)}:${span}${side === "old" ? " (as it was before)" : ""}\n${quoted.join("")}\n${text}`;
  });
  return [text?.trim() || "Please see to my comments on your changes.", ...described].join("\n\n");
}

interface Handing {
  name: Namer;
  /** Keeps a content where the agent can read it, and gives that path. */
  setAside(path: string, content: Buffer): string;
}

/**
 * Makes the person's version the base of each conflict, and gives the message that asks the agent to settle them. Text
 * gets both sides between marks. Anything else becomes the person's, so that nothing of theirs is lost if the agent
 * does nothing. Call it inside the draft.
 */
export async function handOverConflicts(draft: Draft, conflicts: Item[], { name, setAside }: Handing): Promise<string> {
  const { recorder, place } = draft;
  const { copies, records } = recorder;
  const entries: [string, Entry][] = [];
  const bases: [string, Entry][] = [];
  const lines: string[] = [];

  const gone = conflicts.filter(
    ({ before, after, yours }) => before.kind === "file" && after.kind === "file" && yours.kind === "absent",
  );
  const moves = await inView(recorder.views?.outer, () => findPersonsMoves(recorder, place.folder, gone));

  for (const { path, source, before, after, yours, isUnsure } of conflicts) {
    if (
      yours.kind === "uncopied" ||
      [yours, after].some(({ kind }) => kind === "folder") ||
      (yours.kind === "absent" && before.kind === "absent")
    ) {
      lines.push(`- ${name(path)}: something of mine is in the way there. Put your work under another name.`);
      continue;
    }

    const [base, mine, drafted] = [before, yours, after].map((entry) => contentOf(copies, entry));
    if (drafted && hasMarks(drafted)) {
      lines.push(`- ${name(path)}: the marks are still there.`);
      continue;
    }

    const move = moves.get(path);
    const moved = move && contentOf(copies, move.yours);
    const followed = base && moved && drafted && mergeContents(base, moved, drafted, { marksConflicts: true });
    if (followed && move?.yours.kind === "file") {
      const entry: Entry = { kind: "file", mode: move.yours.mode, hash: await copies.save(followed) };
      const missing = move.folders.filter(([folder]) => !inspect(join(place.shownAt, folder)));
      entries.push([path, ABSENT], ...missing, [move.path, entry]);
      bases.push([path, ABSENT], [move.path, move.yours]);
      const marks = hasMarks(followed) ? `, with both sides between ${MARKS.start} and ${MARKS.end}` : "";
      lines.push(`- ${name(path)}: I seem to have moved it to ${name(move.path)}. Your changes are now there${marks}.`);
      continue;
    }

    const start = before.kind === "absent" ? Buffer.alloc(0) : base;
    const marked =
      start && mine && drafted && !isUnsure && mergeContents(start, mine, drafted, { marksConflicts: true });
    bases.push([source, yours]);
    if (marked && after.kind === "file") {
      entries.push([path, { kind: "file", mode: after.mode, hash: await copies.save(marked) }]);
      lines.push(`- ${name(path)}: both sides are in the file, between ${MARKS.start} and ${MARKS.end}.`);
      continue;
    }

    entries.push(
      ...new Map([
        [path, ABSENT],
        [source, yours],
      ]),
    );
    const yoursNow = yours.kind === "absent" ? "I deleted it, so it is gone." : "It now holds my version.";
    const theirs = drafted
      ? `Yours is in ${setAside(path, drafted)}.`
      : after.kind === "link"
        ? `You had made it a link to ${after.target}.`
        : after.kind === "absent"
          ? "You had deleted it."
          : "";
    lines.push(`- ${name(source)}: ${yoursNow} ${theirs}`.trimEnd());
  }

  // The files go first: with a new base and its old content, the draft would seem to undo what the person did.
  await recorder.keepSeen(entries.map(([path]) => join(place.shownAt, path)));
  await draft.write([...new Map(entries)]);
  await recorder.catchUp({ isTurn: false });
  recorder.database.transaction(() => {
    const touched = records.all("touched");
    for (const [path, base] of bases) records.set("touched", path, { base, now: touched.get(path)?.now ?? ABSENT });
  });

  const request =
    "I changed these files while you worked, and your changes conflict with mine. Settle each so that it keeps what we both meant, and leave no marks.";
  return `${request}\n\n${lines.join("\n")}`;
}
