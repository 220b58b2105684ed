import { once } from "node:events";
import { statSync } from "node:fs";
import {
  type AutocompleteProvider,
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  type SlashCommand,
} from "@earendil-works/pi-tui";
import { absolutePath } from "../../../host/base/paths.ts";
import { exactLine, proseLine } from "../../terminal/text.ts";
import { type Chat, listAddedCommands, listPrompts } from "../commands.ts";

const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const MENTIONS = /(?<![\w@])@(?:"([^"]+)"|([^\s，。；：！？]+))/g;
/** The workspace's index has none of these. */
const ELSEWHERE = /^(~|\.{0,2}\/)/;

/** `@` finds the workspace's files as the page does. The library completes commands, and paths after Tab. */
export function createCompletions(chat: Chat, folder: string, offered: () => SlashCommand[]): AutocompleteProvider {
  const paths = new CombinedAutocompleteProvider([], folder);
  const commands: SlashCommand[] = Array.from(chat.commands, ([name, { argument, summary }]) => ({
    name,
    argumentHint: argument,
    description: summary,
  }));
  let loading: Promise<unknown>[] | undefined;

  /** Skills, extensions and MCP servers are asked at the first slash. Only a name that is not known waits for them. */
  async function listCommands(typed: string, signal: AbortSignal): Promise<SlashCommand[]> {
    loading ??= [listAddedCommands, listPrompts].map((list) =>
      list(chat).then(
        (added) => commands.push(...added),
        () => {},
      ),
    );
    for (const loaded of loading) {
      if (signal.aborted || commands.some(({ name }) => `/${name}`.startsWith(typed))) break;
      await Promise.race([loaded, once(signal, "abort")]);
    }
    // Another agent names its own only once it has started.
    return [...commands, ...offered().filter(({ name }) => !commands.some((known) => known.name === name))];
  }

  async function findFiles(text: string): Promise<string[]> {
    const { matches } = await chat.api.findFiles({ params: { conversationId: chat.id }, query: { text, limit: 30 } });
    return matches.map(({ path }) => path);
  }

  const suggest: AutocompleteProvider["getSuggestions"] = async (lines, line, column, options) => {
    const before = lines[line]?.slice(0, column) ?? "";
    const letters = /(?<![\w@])@([^\s"]{0,200})$/.exec(before)?.[1];
    if (letters === undefined) {
      const known = line === 0 && /^\/\S*$/.test(before) ? await listCommands(before, options.signal) : [];
      return new CombinedAutocompleteProvider(known, folder).getSuggestions(lines, line, column, options);
    }

    const found = ELSEWHERE.test(letters)
      ? (await paths.getSuggestions([letters], 0, letters.length, { ...options, force: true }))?.items.map(
          ({ value }) => value.replaceAll('"', ""),
        )
      : await findFiles(letters);
    const items = found?.map((path) => ({ value: /\s/.test(path) ? `@"${path}"` : `@${path}`, label: path }));
    return items ? { prefix: `@${letters}`, items } : null;
  };

  return {
    getSuggestions: (...place) => suggest(...place).then(keepSafe, () => null),
    applyCompletion: (...choice) => paths.applyCompletion(...choice),
  };
}

function keepSafe(suggestions: AutocompleteSuggestions | null): AutocompleteSuggestions | null {
  const items = suggestions?.items
    .filter(({ value }) => exactLine(value) === value)
    .map(({ value, label, description }) => ({
      value,
      label: exactLine(label),
      description: description && proseLine(description),
    }));
  return suggestions && items ? { ...suggestions, items } : null;
}

/** The images that a message names with `@`. They go along with it, and any other file is left for the agent to read. */
export function imagesIn(text: string, folder: string, userHome: string): string[] {
  const named = Array.from(
    text.matchAll(MENTIONS),
    ([, quoted, bare = ""]) => quoted ?? bare.replace(/[.,;:!?)]+$/, ""),
  );
  return named
    .filter((name) => IMAGE.test(name))
    .map((name) => absolutePath(name, folder, userHome))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}
