// How what a watch has found is told to the person and the model.
import { dirname, relative } from "node:path";
import type { Alert } from "../../../protocol/messages.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, sentences, worded } from "../../../protocol/phrases/say.ts";
import { isWithin } from "../../base/paths.ts";
import type { Boundary } from "../boundary/boundary.ts";
import type { DeniedWrites } from "./denied-writes.ts";
import { projectOf, runsOnOpening } from "./editor-files.ts";
import type { ConfigLine } from "./git-config.ts";
import type { TakenAway } from "./new-hooks.ts";
import { writeOffer } from "./records.ts";
import type { Undone } from "./settings-guard.ts";
import { type Change, outermostChanges } from "./survey.ts";

const MAX_NAMED_PATHS = 10;
const MAX_SHOWN_CHARS = 1000;

interface Note {
  text: Text;
  howToAsk?: string;
}

/** What a look at the protected files found, if anything. */
export interface Finding {
  alert?: Alert;
  /** What has been undone already, and why the look failed, if it did. `howToAsk` is for Belay's own agent. */
  notes: Note[];
}

export interface Found {
  /** Those that are still in force. */
  changes: Change[];
  undone: Undone[];
  denied?: DeniedWrites;
  taken?: TakenAway;
}

/** A call has one alert. What is still in force comes first, and then it names the undone settings in full. */
export function makeOffer(boundary: Boundary, operationId: string, found: Found, when: Text): Alert | undefined {
  const { changes, denied, taken } = found;
  const undone = found.undone.filter(({ added, removed }) => added.length + removed.length > 0);
  const settings = undone.map((change) => `${nameOf(boundary, change.path)} (${describeUndone(change)})`).join(", ");
  const text = sentences(
    undone.length > 0 && say("sandbox.undid", { settings }),
    taken && describeTaken(boundary, taken),
    say("sandbox.cannotTell"),
  );
  const isAnyUndone = undone.length > 0 || taken !== undefined;

  if (changes.length > 0 || denied) {
    const offered = [...changes, ...(denied?.changes ?? [])];
    writeOffer(boundary, operationId, offered);
    const own = changes.length > 0 && describeChanges(boundary, outermostChanges(changes), when);
    const paths = outermostChanges(offered).map(({ path }) => path);
    const undoing = isAnyUndone && sentences(text, say("sandbox.makeAgain"));
    return worded({ text: sentences(own, denied?.text, undoing), paths });
  }
  if (!isAnyUndone) return undefined;

  const again = (taken?.changes ?? []).map(({ path, after }) => ({ path, before: after }));
  writeOffer(boundary, operationId, { undone: [...undone, ...again] });
  return worded({ text, paths: [...undone, ...outermostChanges(again)].map(({ path }) => path), undone: true });
}

export function explainTaken(boundary: Boundary, taken: TakenAway): Note {
  return { text: describeTaken(boundary, taken), howToAsk: howToAsk(boundary, taken) };
}

function describeTaken(boundary: Boundary, { changes, folder }: TakenAway): Text {
  const isPutBack = ({ path, before }: Change): boolean => before !== undefined && runsOnOpening(path);
  const [putBack, removed] = [changes.filter(isPutBack), changes.filter((change) => !isPutBack(change))];
  return sentences(
    removed.length > 0 && say("sandbox.tookAway", { list: listTaken(boundary, removed), folder }),
    putBack.length > 0 && say("sandbox.changeUndone", { list: listTaken(boundary, putBack), folder }),
  );
}

function listTaken(boundary: Boundary, changes: Change[]): Text[] {
  const names = outermostChanges(changes).map(({ path, after }) => {
    const isSettings = after?.kind === "file" && after.notable;
    const name = nameOf(boundary, path);
    return isSettings ? say("sandbox.someSettings", { name }) : name;
  });
  const more = names.length > MAX_NAMED_PATHS ? [say("sandbox.more", { count: names.length - MAX_NAMED_PATHS })] : [];
  return [...names.slice(0, MAX_NAMED_PATHS), ...more];
}

/** A grant for a folder that is missing has it made. */
function howToAsk(boundary: Boundary, { changes, roots: [root] }: TakenAway): string {
  const ask = (path: string): string => `call bash again with writable: ${JSON.stringify(path)} and a reason`;
  const editors = changes.find(({ path }) => runsOnOpening(path));
  if (editors && !root) {
    const { path, before } = editors;
    if (projectOf(path) !== dirname(path)) return ask(`${nameOf(boundary, dirname(path))}/`);
    return before ? ask(nameOf(boundary, path)) : "use the write tool";
  }
  if (!root) return "call bash again with writable set to that git folder, and a reason";
  if (changes.some(({ path, after }) => path === root && after?.kind !== "folder")) return "use the write tool";
  return ask(`${nameOf(boundary, root)}/`);
}

/** In full, since the person may choose to have just this. */
function describeUndone({ added, removed }: Undone): string {
  const show = ({ heading, text }: ConfigLine): string =>
    (text.trim() === heading ? heading : `${heading} ${text.trim()}`).toWellFormed();
  return [...added.map(show), ...removed.map((line) => `no longer ${show(line)}`)].join("; ");
}

export function explainUndone(boundary: Boundary, undone: Undone): Note {
  const name = nameOf(boundary, undone.path);
  const which = describeUndone(undone).slice(0, MAX_SHOWN_CHARS).toWellFormed();
  return {
    text: say("sandbox.settingUndone", { name, which: which && ` (${which})` }),
    howToAsk: `call bash again with writable: ${JSON.stringify(name)} and a reason`,
  };
}

function nameOf({ workspace, folders }: Boundary, path: string): string {
  return folders.some((folder) => isWithin(folder, path)) ? relative(workspace, path) : path;
}

function describeChanges(boundary: Boundary, changes: Change[], when: Text): Text {
  const named = changes.slice(0, MAX_NAMED_PATHS).map(({ path, before, after }) => {
    const name = nameOf(boundary, path);
    return say(before ? (after ? "sandbox.changed" : "sandbox.removed") : "sandbox.new", { name });
  });
  if (changes.length > named.length) named.push(say("sandbox.more", { count: changes.length - named.length }));

  return say("sandbox.protectedChanged", { when, named });
}
