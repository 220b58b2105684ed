import { posix } from "node:path";
import type { Word } from "./script.ts";

/** Each is a list of spellings, with spaces between them. */
export interface Options {
  flags?: string;
  /** Those that take a value. */
  valued?: string;
}

export interface Arguments {
  values: { option: string; word: Word }[];
  operands: Word[];
  /** The options that were not listed, or are known only when the command runs. */
  strange: string[];
}

/** A program's name without its folder. Some file systems ignore letter case. */
export function programName(typed = ""): string {
  return posix.basename(typed).toLowerCase();
}

/** With `until: "operand"`, all from the first operand on is left as it is, as a wrapper leaves its command. */
export function readOptions(args: Word[], options: Options, until: "operand" | "end"): Arguments {
  const flags = options.flags?.split(" ") ?? [];
  const valued = options.valued?.split(" ") ?? [];
  const read: Arguments = { values: [], operands: [], strange: [] };
  const rest = args.values();

  for (const word of rest) {
    if (word.value === "--") break;
    if (!/^-./.test(word.value)) {
      read.operands.push(word);
      if (until === "operand") break;
      continue;
    }

    const { option, attached } = splitOption(word.value, flags, valued);
    if (valued.includes(option)) {
      const value = attached === undefined ? rest.next().value : { ...word, value: attached };
      if (value) read.values.push({ option, word: value });
    } else if (!flags.includes(option) || !word.fixed) {
      read.strange.push(word.value);
    }
  }
  return { ...read, operands: [...read.operands, ...rest] };
}

/** Of a cluster such as `-Atc`, gives the first letter that is no mere flag, or else the last. */
function splitOption(text: string, flags: string[], valued: string[]): { option: string; attached?: string } {
  if (flags.includes(text) || valued.includes(text)) return { option: text };
  if (text.startsWith("--")) {
    const equals = text.indexOf("=");
    return equals < 0 ? { option: text } : { option: text.slice(0, equals), attached: text.slice(equals + 1) };
  }

  let place = 1;
  while (place < text.length - 1 && flags.includes(`-${text[place]}`)) place++;
  return { option: `-${text[place]}`, attached: text.slice(place + 1) || undefined };
}
