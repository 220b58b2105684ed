import { t } from "../text/translate.ts";
import { useFollowed } from "./followed.ts";
import { useHost } from "./host.ts";

/** The path of the open conversation's own folder is long and tells the person nothing, so it goes by its name. */
export function nameOwnFolder(text: string): string {
  const extra = useFollowed.getState().snapshot?.conversation.extra;
  if (extra?.draft?.copy) return text.replaceAll(extra.draft.copy, t("drafts.name"));
  return extra?.ownWorkspace ? text.replaceAll(extra.workspace, t("common.ownFolder")) : text;
}

/** Writes the person's home as `~`, and the open conversation's own folder by its name. */
export function shortPath(whole: string): string {
  const path = nameOwnFolder(whole);
  const home = useHost.getState().status?.userHome;
  const inHome = home && path.startsWith(home) && /^([/\\]|$)/.test(path.slice(home.length));
  return inHome ? `~${path.slice(home.length)}` : path;
}
