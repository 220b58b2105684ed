import { create } from "zustand";
import type { ConversationId } from "../../protocol/ids.ts";
import { randomId } from "../connection/identity.ts";

const KEY_PREFIX = "belay.draft.";

/** The place of the home page's draft. Any other place is a conversation's id. */
export const HOME = "home";

export interface DraftFile {
  path: string;
  /** A small picture, as a data URL. */
  thumbnail?: string;
  /** An earlier message has it too, so taking it off the draft must not delete it. */
  borrowed?: boolean;
}

export interface Draft {
  /** Changes with the content, so sending the same draft twice has the effect of once. */
  id: string;
  text: string;
  files: DraftFile[];
  folders: string[];
  /** On the home page: the conversation, not yet started, that holds the uploads. */
  reserved?: ConversationId;
  /** Belay put it there, and the person has not touched it. */
  offered?: boolean;
}

const useDrafts = create<Record<string, Draft>>(() => ({}));
const loaded = new Map<string, Draft>();

// Another window that shows the same place has changed or sent its draft.
window.addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(KEY_PREFIX)) return;
  const place = key.slice(KEY_PREFIX.length);
  useDrafts.setState({ [place]: load(place) });
});

export function useDraft(place: string): Draft {
  return useDrafts(() => readDraft(place));
}

export function readDraft(place: string): Draft {
  const draft = useDrafts.getState()[place] ?? loaded.get(place) ?? load(place);
  loaded.set(place, draft);
  return draft;
}

export function changeDraft(place: string, change: Partial<Draft>): void {
  const draft = { ...readDraft(place), id: randomId(), offered: false, ...change };
  useDrafts.setState({ [place]: draft });

  try {
    if (isEmpty(draft)) localStorage.removeItem(KEY_PREFIX + place);
    else localStorage.setItem(KEY_PREFIX + place, JSON.stringify(draft));
  } catch {
    // The browser's storage is full. The draft is still on screen, and an older one must not come back.
    localStorage.removeItem(KEY_PREFIX + place);
  }
}

/** Fills a composer, shown or not, unless the person has written there. An empty offer takes the last one back. */
export function offerDraft(place: string, text: string, attached: { files?: string[]; folders?: string[] } = {}): void {
  const current = readDraft(place);
  if (!current.offered && !isEmpty(current)) return;

  const files = (attached.files ?? []).map((path) => ({ path, borrowed: true }));
  changeDraft(place, { text, files, folders: attached.folders ?? [], offered: true });
}

/** Keeps what the person has added since `sent` left. */
export function clearSent(place: string, sent: Draft): void {
  const { text, files, folders } = readDraft(place);
  const sentPaths = new Set(sent.files.map(({ path }) => path));

  changeDraft(place, {
    text: text === sent.text ? "" : text,
    files: files.filter(({ path }) => !sentPaths.has(path)),
    folders: folders.filter((folder) => !sent.folders.includes(folder)),
    reserved: undefined,
  });
}

export function forgetDraft(place: string): void {
  changeDraft(place, { ...emptyDraft(), reserved: undefined });
}

/** The conversation that a place's uploads belong to. */
export function uploadOwner(place: string): ConversationId {
  if (place !== HOME) return place as ConversationId;

  const reserved = readDraft(place).reserved ?? (randomId() as ConversationId);
  changeDraft(place, { reserved });
  return reserved;
}

function load(place: string): Draft {
  return { ...emptyDraft(), ...JSON.parse(localStorage.getItem(KEY_PREFIX + place) ?? "{}") };
}

function emptyDraft(): Draft {
  return { id: randomId(), text: "", files: [], folders: [] };
}

function isEmpty({ text, files, folders }: Draft): boolean {
  return text === "" && files.length === 0 && folders.length === 0;
}
