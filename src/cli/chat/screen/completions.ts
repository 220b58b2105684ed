import { statSync } from "node:fs";
import {
  type AutocompleteProvider,
  type AutocompleteSuggestions,
  CombinedAutocompleteProvider,
  type SlashCommand,
} from "@earendil-works/pi-tui";
import { absolutePath } from "../../../host/base/paths.ts";
import { exactLine, proseLine } from "../../terminal/text.ts";

const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const MENTIONS = /(?<![\w@])@(?:"([^"]+)"|([^\s，。；：！？]+))/g;
/** The workspace's index has none of these. */
const ELSEWHERE = /^(~|\.{0,2}\/)/;

interface Sources {
  folder: string;
  commands(): SlashCommand[];
  findFiles(letters: string): Promise<string[]>;
}

/** `@` finds the workspace's files as the page does. The library completes commands, and paths after Tab. */
export function createCompletions({ folder, commands, findFiles }: Sources): AutocompleteProvider {
  const paths = new CombinedAutocompleteProvider([], folder);

  const suggest: AutocompleteProvider["getSuggestions"] = async (lines, line, column, options) => {
    const before = lines[line]?.slice(0, column) ?? "";
    const letters = /(?<![\w@])@([^\s"]{0,200})$/.exec(before)?.[1];
    if (letters === undefined) {
      const known = line === 0 && before.startsWith("/") ? commands() : [];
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
