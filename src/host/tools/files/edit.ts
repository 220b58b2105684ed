import { z } from "zod";
import { type Tool, ToolError } from "../tool.ts";
import { FilePath, showName } from "./names.ts";
import { type Change, planChange, Text } from "./save.ts";
import {
  codecOf,
  EncodingName,
  flatten,
  isAscii,
  lineAt,
  lineEndsIn,
  looksBinary,
  NAME_THE_ENCODING,
  NOT_TEXT,
  sharedEnds,
  sliceWhole,
} from "./text.ts";

const MAX_LISTED_MATCHES = 10;
const MAX_REPLACED = 1000;
const MAX_HINT_LENGTH = 1000;

const Args = z.strictObject({
  path: FilePath,
  edits: z
    .array(
      z.strictObject({
        oldText: Text,
        newText: Text,
        replaceAll: z.boolean().optional(),
        afterLine: z.int().min(0).optional(),
      }),
    )
    .min(1)
    .max(1000),
  encoding: EncodingName.optional(),
});
type Args = z.infer<typeof Args>;
type Edit = Args["edits"][number];

interface Match extends Edit {
  label: string;
  /** In the flattened text. */
  start: number;
}

export const editTool: Tool<Args> = {
  name: "edit",
  category: "edit",
  description: "Replace exact text in a file. Each oldText must occur once. Put all changes to one file in one call.",
  parameters: Args,
  rare: ["encoding", "afterLine"],
  short: { description: "Replace exact text in a file. Each oldText must occur once.", parameters: ["path", "edits"] },
  describe: ({ path }) => showName(path),
  plan: (args, { boundary }) => planChange(args.path, boundary, "Edited", (bytes, name) => edit(bytes, name, args)),
};

async function edit(bytes: Buffer | undefined, name: string, { edits, encoding }: Args): Promise<Change> {
  if (!bytes) throw new ToolError(`${name} does not exist. Create it with write.`);

  const codec = await codecOf(bytes, encoding);
  if (looksBinary(bytes, codec)) throw new ToolError(`${name} ${NOT_TEXT} If it is text, pass "encoding".`);

  if (codec.preserves(bytes)) {
    const before = codec.decode(bytes);
    const after = replaceText(before, edits);
    return { bytes: codec.encode(after), before, after, notes: [] };
  }
  if (codec.name === "utf-8") return editAscii(bytes, name, edits);
  throw refusal(`${name} has bytes that would not survive being saved as ${codec.name}.`);
}

/** ASCII is stored alike in UTF-8 and the legacy encodings, so it can be replaced without knowing which one this is. */
function editAscii(bytes: Buffer, name: string, edits: Edit[]): Change {
  const unsafe = (cause: string): Error => refusal(`${name} is not valid UTF-8, and ${cause}. ${NAME_THE_ENCODING}`);
  if (!edits.every(({ oldText, newText }) => isAscii(oldText + newText))) throw unsafe("the edit is not plain ASCII");

  const edited = replaceText(bytes.toString("latin1"), edits, (before, first) => {
    // In GBK, Big5 and Shift-JIS, a byte from "0" upwards can be the second half of a character.
    if (!isAscii(before) && first >= "0") throw unsafe("the match may begin in the middle of a character");
  });
  const result = Buffer.from(edited, "latin1");
  const notes = ["The file is not valid UTF-8; its other bytes are kept as they are."];
  return { bytes: result, before: bytes.toString(), after: result.toString(), notes };
}

/**
 * Makes all edits, each matched against the original text, or throws. Any line end matches any other, and the text
 * keeps its own. `vet` may refuse a match, given the character before it and its first.
 */
function replaceText(text: string, edits: Edit[], vet?: (before: string, first: string) => void): string {
  const flat = flatten(text);
  const matches = edits
    .flatMap((edit, index) => findMatches(flat, edit, edits.length === 1 ? "oldText" : `edits[${index}].oldText`))
    .sort((one, other) => one.start - other.start);

  for (const [index, match] of matches.entries()) {
    vet?.(flat.charAt(match.start - 1), flat.charAt(match.start));
    const next = matches[index + 1];
    if (next && next.start < match.start + match.oldText.length) {
      const line = lineAt(flat, next.start);
      throw refusal(`${match.label} and ${next.label} overlap at line ${line}. Make them one edit.`);
    }
  }

  const result = splice(text, matches);
  if (result === text) throw refusal("newText is the same as oldText, line ends aside, so there is no change to make.");
  return result;
}

function findMatches(flat: string, edit: Edit, label: string): Match[] {
  // Text that holds CR CR LF is shown with CR LF, so there a typed CR is content.
  const plain = (typed: string): string => (flat.includes("\r\n") ? typed : typed.replaceAll("\r\n", "\n"));
  const oldText = plain(edit.oldText);
  const newText = plain(edit.newText);
  if ((oldText === "") !== (edit.afterLine !== undefined)) {
    throw refusal(
      oldText
        ? `With afterLine, ${label} must be empty.`
        : `${label} is empty. To insert lines, add afterLine beside it.`,
    );
  }
  if (edit.afterLine !== undefined) return [{ label, oldText, ...placeLines(flat, edit.afterLine, newText) }];

  const starts = occurrences(flat, oldText);
  const [start] = starts;
  if (start === undefined) throw refusal(`${label} was not found. ${hint(flat, oldText, newText)}`);

  if (edit.replaceAll) {
    const all: Match[] = [];
    for (let at = start; at !== -1; at = flat.indexOf(oldText, at + oldText.length)) {
      if (all.push({ label, start: at, oldText, newText }) > MAX_REPLACED) {
        throw refusal(`${label} matches more than ${MAX_REPLACED} places. Use a command such as sed.`);
      }
    }
    return all;
  }

  if (starts.length > 1) {
    const lines = starts.slice(0, MAX_LISTED_MATCHES).map((at) => lineAt(flat, at));
    const count = starts.length > MAX_LISTED_MATCHES ? `more than ${MAX_LISTED_MATCHES}` : starts.length;
    throw refusal(`${label} matches ${count} places, at lines ${lines.join(", ")}. Add nearby text to pick one.`);
  }
  return [{ label, start, oldText, newText }];
}

/** As whole lines. A file that has no last line end still has none. */
function placeLines(flat: string, afterLine: number, text: string): Pick<Match, "start" | "newText"> {
  const lines = text.replace(/\n$/, "");
  let start = 0;

  for (let line = 0; line < afterLine; line++) {
    if (start === flat.length) throw refusal(`There is no line ${afterLine}: the file has ${line}.`);
    start = flat.indexOf("\n", start) + 1 || flat.length;
  }
  const isUnended = start > 0 && flat[start - 1] !== "\n";
  return { start, newText: isUnended ? `\n${lines}` : `${lines}\n` };
}

function occurrences(text: string, part: string): number[] {
  const starts: number[] = [];
  let at = text.indexOf(part);
  while (at !== -1 && starts.length <= MAX_LISTED_MATCHES) {
    starts.push(at);
    at = text.indexOf(part, at + 1);
  }
  return starts;
}

/** Replaces only what differs, so that the lines that an edit merely quotes keep their own ends. */
function splice(text: string, matches: Match[]): string {
  const lineEnds = lineEndsIn(text);
  let upcoming = lineEnds.exec(text);
  let passed = "\n";
  let dropped = 0;

  /** From a place in the flattened text to the same place in `text`. It only moves forward. */
  function advanceTo(flatIndex: number): { index: number; ends: string[] } {
    const ends: string[] = [];
    while (upcoming && upcoming.index - dropped < flatIndex) {
      passed = upcoming[0];
      ends.push(passed);
      dropped += passed.length - 1;
      upcoming = lineEnds.exec(text);
    }
    return { index: flatIndex + dropped, ends };
  }

  let result = "";
  let copied = 0;
  for (const { start, oldText, newText } of matches) {
    const shared = sharedEnds(oldText, newText);
    const from = advanceTo(start + shared.start);
    const to = advanceTo(start + oldText.length - shared.end);
    const nearby = to.ends.at(-1) ?? upcoming?.[0] ?? passed;

    let count = 0;
    const inserted = newText.slice(shared.start, newText.length - shared.end);
    result += text.slice(copied, from.index) + inserted.replaceAll("\n", () => to.ends[count++] ?? nearby);
    copied = to.index;
  }
  return result + text.slice(copied);
}

function hint(flat: string, oldText: string, newText: string): string {
  if (flat === "") return "The file is empty: fill it with write.";

  const near = findLoosely(flat, oldText);
  if (near) {
    const actual = JSON.stringify(sliceWhole(near.text, 0, MAX_HINT_LENGTH));
    return `Line ${near.line} differs from it only in whitespace, letter case, quotes, dashes or accents: ${actual}.`;
  }

  const firstLine = oldText.trim().split("\n")[0] ?? "";
  const [first, second] = occurrences(flat, firstLine);
  if (first !== undefined && second === undefined) {
    return `Its first line is at line ${lineAt(flat, first)}, but what follows differs. Read the file again there.`;
  }
  if (newText.trim() !== "" && occurrences(flat, newText).length === 1) {
    return `newText is already at line ${lineAt(flat, flat.indexOf(newText))}: the edit may have been made before.`;
  }
  return "Read the file again and copy the text exactly.";
}

function findLoosely(flat: string, oldText: string): { line: number; text: string } | undefined {
  const wanted = loosen(oldText).replaceAll("\n", "");
  const loose = loosen(flat);
  const at = wanted === "" ? -1 : loose.replaceAll("\n", "").indexOf(wanted);
  if (at === -1) return undefined;

  let first = 0;
  let last = 0;
  let seen = 0;
  for (const line of loose.split("\n")) {
    seen += line.length;
    if (seen >= at + wanted.length) break;
    if (seen <= at) first++;
    last++;
  }
  const lines = flat.split("\n", last + 1).slice(first);
  return { line: first + 1, text: lines.join("\n") };
}

function loosen(text: string): string {
  return text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[^\S\n]|[\p{Cf}\p{Mn}\p{Pd}\p{Quotation_Mark}]/gu, "");
}

function refusal(cause: string): ToolError {
  return new ToolError(`${cause} Nothing was changed.`);
}
