import { useCallback } from "react";
import type { FileMatches } from "../../protocol/files.ts";
import { useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";
import { type Command, findCommand } from "./commands.ts";

const MAX_OPTIONS = 50;

/** An `@` that is not part of an address, and what follows it up to the caret. */
const MENTION = /(?<![\w.@/])@([^\s@]{0,200})$/;

export type FindFiles = (text: string) => Promise<FileMatches>;

export interface Suggestion {
  label: string;
  /** The places in `label` to stress. */
  stressed?: number[];
  argument?: string;
  description?: string;
  /** Replaces the text from `from` to the caret. */
  insert: string;
  /** Picking it completes a command, which can run at once. */
  final?: boolean;
}

export interface Suggestions {
  from: number;
  items: Suggestion[];
  note?: string;
  /** The items answer something typed earlier. */
  stale?: boolean;
}

interface Sources {
  commands: Command[];
  /** Undefined while there is no folder to search. */
  findFiles?: FindFiles;
}

export function useSuggestions(text: string, caret: number, { commands, findFiles }: Sources): Suggestions | undefined {
  const word = useWords();
  const mention = text.startsWith("!") ? null : MENTION.exec(text.slice(0, caret));
  const query = mention?.[1];
  const { value, failure } = useLoaded(
    useCallback(
      async () => (query === undefined || !findFiles ? undefined : { query, ...(await findFiles(query)) }),
      [query, findFiles],
    ),
  );

  if (!mention) return caret === text.length ? suggestCommands(commands, text) : undefined;

  const from = mention.index;
  if (!findFiles) return { from, items: [], note: t("composer.suggestions.noFolder") };
  if (failure) return { from, items: [], note: word(failure, "message") };
  if (!value) return { from, items: [], note: t("common.loading"), stale: true };

  const items = value.matches.map(({ path, indexes }) => ({
    label: path,
    stressed: indexes,
    insert: `@${/\s/.test(path) ? JSON.stringify(path) : path} `,
  }));
  const note = items.length === 0 ? t("composer.suggestions.noFile") : undefined;
  return { from, items, note: value.complete ? note : t("files.incomplete"), stale: value.query !== query };
}

function suggestCommands(commands: Command[], text: string): Suggestions | undefined {
  const items = /^\/\S*$/.test(text) ? suggestNames(commands, text.slice(1)) : suggestOptions(commands, text);
  return items.length > 0 ? { from: 0, items } : undefined;
}

function suggestNames(commands: Command[], typed: string): Suggestion[] {
  const isTyped = (name: string): boolean => name.toLowerCase() === typed.toLowerCase();

  return commands
    .filter(({ name }) => isTyped(name.slice(0, typed.length)))
    .sort((one, other) => Number(isTyped(other.name)) - Number(isTyped(one.name)))
    .map(({ name, description, argument, run }) => ({
      label: `/${name}`,
      argument,
      description,
      insert: `/${name} `,
      final: run && (!argument || isTyped(name)),
    }));
}

function suggestOptions(commands: Command[], text: string): Suggestion[] {
  const found = findCommand(commands, text);
  if (!found?.command.options) return [];

  const typed = found.rest.toLowerCase();
  const isTyped = (value: string): number => Number(value.toLowerCase() === typed);

  // Descriptions are not searched: "/mode without asking" must not lead to YOLO.
  return found.command.options
    .filter(({ value }) => typed.split(/\s+/).every((word) => value.toLowerCase().includes(word)))
    .sort((one, other) => isTyped(other.value) - isTyped(one.value))
    .slice(0, MAX_OPTIONS)
    .map(({ value, description }) => ({
      label: value,
      description,
      insert: `/${found.command.name} ${value}`,
      final: true,
    }));
}
