import { join } from "node:path";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { mapText, say } from "../../../protocol/phrases/say.ts";
import { findRepository, readSettings, valuesOf } from "../git.ts";
import { readSmallFile } from "../inspect.ts";

const MAX_SHOWN = 10;

/**
 * Where a push from a folder can go, by its repository's settings. Commands may add remotes and set what a branch
 * tracks, so the text of a `git push` does not say it.
 */
export function describePushes(folder: string): Text | undefined {
  const repository = findRepository(folder);
  if (!repository) return undefined;

  const { top, gitFolder, commonFolder } = repository;
  const sections = [...new Set([commonFolder, gitFolder])]
    .flatMap((place) => [...readSettings(place).values()])
    .flatMap((text) => text.split(/^[ \t]*(?=\[)/m))
    .map((text) => {
      const [, kind = "", name = ""] = /^\[(\w+)(?: "(.*?)")?\]/.exec(text) ?? [];
      return { kind: kind.toLowerCase(), name, text };
    });
  const values = (kind: string, name: string, key: string): string[] =>
    sections.flatMap((section) => (section.kind === kind && section.name === name ? valuesOf(section.text, key) : []));

  const branch = /^ref: refs\/heads\/(.+)/.exec(readSmallFile(join(gitFolder, "HEAD")))?.[1] ?? "";
  const usual =
    values("branch", branch, "pushRemote").at(-1) ??
    values("remote", "", "pushDefault").at(-1) ??
    values("branch", branch, "remote").at(-1) ??
    "origin";

  const names = new Set([usual, "origin", ...sections.flatMap(({ kind, name }) => (kind === "remote" && name) || [])]);
  const remotes = [...names].flatMap((name) => {
    const [forPush, forAll] = [values("remote", name, "pushurl"), values("remote", name, "url")];
    const urls = forPush.length > 0 ? forPush : forAll;
    return urls.length > 0 ? say("approvals.remoteIs", { name, urls }) : [];
  });
  if (remotes.length === 0 && usual === "origin") return undefined;

  const shown = [...remotes.slice(0, MAX_SHOWN), ...(remotes.length > MAX_SHOWN ? [say("approvals.moreRemotes")] : [])];
  const text = say("approvals.pushGoesTo", { top, remotes: [usual, ...shown] });
  return mapText(text, (words) => words.replace(/(?<=https?:\/\/)[^/@\s]*@/g, ""));
}
