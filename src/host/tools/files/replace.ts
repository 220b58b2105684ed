import { ToolError } from "../tool.ts";
import { flatten, lineAt, lineEndsIn, sharedEnds, sliceWhole } from "./lines.ts";

const MAX_LISTED_MATCHES = 10;
const MAX_HINT_LENGTH = 1000;

export interface Edit {
  oldText: string;
  newText: string;
}

interface Match extends Edit {
  label: string;
  /** In the flattened text. */
  start: number;
}

/**
 * Makes all edits, each matched against the original text, or throws. Any line end matches any other, and the text
 * keeps its own. `vet` may refuse a match, given the character before it and its first.
 */
export function replaceText(text: string, edits: Edit[], vet?: (before: string, first: string) => void): string {
  const flat = flatten(text);
  const matches = edits
    .map((edit, index) => findMatch(flat, edit, edits.length === 1 ? "oldText" : `edits[${index}].oldText`))
    .sort((one, other) => one.start - other.start);

  for (const [index, match] of matches.entries()) {
    vet?.(flat.charAt(match.start - 1), flat.charAt(match.start));
    const next = matches[index + 1];
    if (next && next.start < match.start + match.oldText.length) {
      throw refusal(
        `${match.label} and ${next.label} overlap at line ${lineAt(flat, next.start)}. Make them one edit.`,
      );
    }
  }

  const result = splice(text, matches);
  if (result === text) throw refusal("newText is the same as oldText, line ends aside, so there is no change to make.");
  return result;
}

function findMatch(flat: string, edit: Edit, label: string): Match {
  const oldText = plain(edit.oldText, flat);
  const starts = occurrences(flat, oldText);
  const [start] = starts;
  if (start === undefined) throw refusal(`${label} was not found. ${hint(flat, oldText, plain(edit.newText, flat))}`);

  if (starts.length > 1) {
    const lines = starts.slice(0, MAX_LISTED_MATCHES).map((at) => lineAt(flat, at));
    const count = starts.length > MAX_LISTED_MATCHES ? `more than ${MAX_LISTED_MATCHES}` : starts.length;
    throw refusal(`${label} matches ${count} places, at lines ${lines.join(", ")}. Add nearby text to pick one.`);
  }
  return { label, start, oldText, newText: plain(edit.newText, flat) };
}

function plain(typed: string, flat: string): string {
  // Text that holds CR CR LF is shown with CR LF, so there a typed CR is content.
  return flat.includes("\r\n") ? typed : typed.replaceAll("\r\n", "\n");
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
