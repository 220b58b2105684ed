import { create } from "zustand";
import type { ConversationId } from "../../protocol/ids.ts";
import { randomId } from "./connection/identity.ts";

const KEY_PREFIX = "belay.draft.";

/** The place of the home page's message. Any other place is a conversation's id. */
export const HOME = "home";

export interface UnsentFile {
  path: string;
  /** A small picture, as a data URL. */
  thumbnail?: string;
  /** An earlier message has it too, so taking it off this one must not delete it. */
  borrowed?: boolean;
}

export interface Written {
  /** Changes with the content, so sending the same message twice has the effect of once. */
  id: string;
  text: string;
  files: UnsentFile[];
  folders: string[];
  /** On the home page: the conversation, not yet started, that holds the uploads. */
  reserved?: ConversationId;
}

export interface Unsent extends Written {
  /** Sent from the field, oldest first, and not yet known to have arrived. */
  leaving?: Written[];
  /** Belay put it there, and the person has not touched it. */
  offered?: boolean;
}

const usePlaces = create<Record<string, Unsent>>(() => ({}));
const loaded = new Map<string, Unsent>();

// Another window that shows the same place has changed or sent its message.
window.addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(KEY_PREFIX)) return;
  const place = key.slice(KEY_PREFIX.length);
  usePlaces.setState({ [place]: load(place) });
});

export function useUnsent(place: string): Unsent {
  return usePlaces(() => readUnsent(place));
}

export function readUnsent(place: string): Unsent {
  const unsent = usePlaces.getState()[place] ?? loaded.get(place) ?? load(place);
  loaded.set(place, unsent);
  return unsent;
}

export function changeUnsent(place: string, change: Partial<Unsent>): void {
  const unsent = { ...readUnsent(place), id: randomId(), offered: false, ...change };
  usePlaces.setState({ [place]: unsent });

  try {
    if (isEmpty(unsent) && !unsent.leaving?.length) localStorage.removeItem(KEY_PREFIX + place);
    else localStorage.setItem(KEY_PREFIX + place, JSON.stringify(unsent));
  } catch {
    // The browser's storage is full. The message is still on screen, and an older one must not come back.
    localStorage.removeItem(KEY_PREFIX + place);
  }
}

/** Fills a composer, shown or not, unless the person has written there. An empty offer takes the last one back. */
export function offerUnsent(
  place: string,
  text: string,
  attached: { files?: string[]; folders?: string[] } = {},
): void {
  const current = readUnsent(place);
  if (!current.offered && !isEmpty(current)) return;

  const files = (attached.files ?? []).map((path) => ({ path, borrowed: true }));
  changeUnsent(place, { text, files, folders: attached.folders ?? [], offered: true });
}

/** Returns texts to a composer, ahead of what has been written there since. One that stands alone keeps its id. */
export function putBack(place: string, returned: Written[]): void {
  const current = readUnsent(place);
  const all = [...returned, ...(current.offered || isEmpty(current) ? [] : [current])];
  const files = new Map(all.flatMap((one) => one.files).map((file) => [file.path, file]));

  changeUnsent(place, {
    id: (all.length === 1 && all[0]?.id) || randomId(),
    text: all.flatMap(({ text }) => text || []).join("\n\n"),
    files: [...files.values()],
    folders: [...new Set(all.flatMap(({ folders }) => folders))],
    reserved: all.find(({ reserved }) => reserved)?.reserved ?? current.reserved,
  });
}

export function forgetUnsent(place: string): void {
  changeUnsent(place, { ...emptyUnsent(), reserved: undefined, leaving: undefined });
}

/** The conversation that a place's uploads belong to. */
export function uploadOwner(place: string): ConversationId {
  if (place !== HOME) return place as ConversationId;

  const reserved = readUnsent(place).reserved ?? (randomId() as ConversationId);
  changeUnsent(place, { reserved });
  return reserved;
}

function load(place: string): Unsent {
  return { ...emptyUnsent(), ...JSON.parse(localStorage.getItem(KEY_PREFIX + place) ?? "{}") };
}

function emptyUnsent(): Unsent {
  return { id: randomId(), text: "", files: [], folders: [] };
}

function isEmpty({ text, files, folders }: Unsent): boolean {
  return text === "" && files.length === 0 && folders.length === 0;
}

/** How many messages this window has sent. */
export const useSentCount = create<number>(() => 0);
