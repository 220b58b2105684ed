import { useMemo } from "react";
import { useShallow } from "zustand/react/shallow";
import type { Conversation } from "../../protocol/conversations.ts";
import { useHost } from "../state/host.ts";
import { nameAmong } from "../text/folder-names.ts";
import { pickedFolder } from "./folder.ts";

const known = new WeakMap<Conversation[], string[]>();

/** Worked out once for each list, since every row of the inbox asks. */
export function foldersOf(conversations: Conversation[] = []): string[] {
  const folders =
    known.get(conversations) ?? [...new Set(conversations.flatMap(({ extra }) => pickedFolder(extra) ?? []))].sort();
  known.set(conversations, folders);
  return folders;
}

/** Short names that tell a folder from those of all conversations, and from `others`. */
export function useFolderNames(others: string[] = []): (folder: string) => string {
  const folders = useHost(useShallow(({ conversations }) => [...foldersOf(conversations), ...others]));
  return useMemo(() => nameAmong(folders), [folders]);
}
