import type { Dialog, DialogAnswer } from "./extensions.ts";

/** What a typed line means to a dialog. Nothing comes back if it is no answer to it. */
export function readDialogAnswer({ kind, text, options }: Dialog, line: string): DialogAnswer | undefined {
  if (kind === "input") return line;
  if (kind === "editor") return line || text;

  const plain = (words: string): string => words.trim().replace(/\s+/g, " ").toLowerCase();
  const word = plain(line);
  // A choice may itself be "No", or a number.
  const choice = options[Number(word) - 1] ?? options.find((option) => plain(option) === word);
  if (word && choice !== undefined) return choice;

  if (["", "n", "no", "deny"].includes(word)) return null;
  return (kind === "confirm" && ["y", "yes", "allow"].includes(word)) || undefined;
}
