import { isDeepStrictEqual } from "node:util";
import { BelayError } from "../../../protocol/failure.ts";
import { isObject } from "../../../protocol/json.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { atField } from "./invalid-input.ts";
import type { Change } from "./json-file.ts";

const MAX_ITEM_CHANGES = 10;

type Path = Change["path"];

/** One setting, as the person was shown it, as they want it, and as it is stored by now. */
interface Versions<Value> {
  base: Value;
  wanted: Value;
  current: Value;
}

/** Makes the edits from `base` to `wanted` in `current`. Throws where somebody else has edited the same thing. */
export function mergeEdits<Value>(path: Path, versions: Versions<Value>): Value {
  return merge(path, asJson(versions)) as Value;
}

/** The smallest changes that turn one value into another, so that the comments and layout of the rest stay. */
export function changesBetween(path: Path, before: unknown, after: unknown): Change[] {
  const plain = asJson({ before, after });
  return listChanges(path, plain.before, plain.after);
}

export function changedMeanwhile(what: Text): BelayError {
  const message = say("system.changedMeanwhile", { what });
  const hint = say("system.reload");
  return new BelayError({ layer: "config", code: "CONFLICT", message, hint });
}

function merge(path: Path, { base, wanted, current }: Versions<unknown>): unknown {
  if (isDeepStrictEqual(wanted, base)) return current;
  if (isDeepStrictEqual(current, base) || isDeepStrictEqual(current, wanted)) return wanted;

  if (isObject(base) && isObject(wanted) && isObject(current)) {
    const entries = keysOf(current, wanted, base).map((key) => {
      const versions = { base: own(base, key), wanted: own(wanted, key), current: own(current, key) };
      return [key, merge([...path, key], versions)];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  const areLists = Array.isArray(base) && Array.isArray(wanted) && Array.isArray(current);
  const merged = areLists && mergeLists({ base, wanted, current });
  if (!merged) throw atField(path.join("."), changedMeanwhile(say("system.aSetting")), "changed");
  return merged;
}

/** Items have no identity, so only two edits can be carried over to a list that has changed: appending, and removing. */
function mergeLists({ base, wanted, current }: Versions<unknown[]>): unknown[] | undefined {
  const textOf = (item: unknown): string => JSON.stringify(item);
  const stored = new Set(current.map(textOf));

  if (isDeepStrictEqual(wanted.slice(0, base.length), base)) {
    return [...current, ...wanted.slice(base.length).filter((item) => !stored.has(textOf(item)))];
  }

  const kept = new Set(wanted.map(textOf));
  const removed = new Set(base.map(textOf).filter((text) => !kept.has(text)));
  const without = (list: unknown[]): unknown[] => list.filter((item) => !removed.has(textOf(item)));
  // One that is no longer there as it was shown may have been edited.
  const onlyRemoves = isDeepStrictEqual(without(base), wanted) && removed.isSubsetOf(stored);
  return onlyRemoves ? without(current) : undefined;
}

function listChanges(path: Path, before: unknown, after: unknown): Change[] {
  if (isDeepStrictEqual(before, after)) return [];

  if (isObject(before) && isObject(after)) {
    return keysOf(after, before).flatMap((key) => listChanges([...path, key], own(before, key), own(after, key)));
  }
  if (Array.isArray(before) && Array.isArray(after) && before.length > 0) {
    const edited = after.flatMap((item, index) => (isDeepStrictEqual(item, before[index]) ? [] : [index]));
    // Each change parses the file anew.
    if (after.length >= before.length && edited.length <= MAX_ITEM_CHANGES) {
      return edited.map((index) => ({ path: [...path, index], value: after[index] }));
    }
  }
  return [{ path, value: after }];
}

/** Without keys that are undefined, and with the usual prototypes, so that equal settings compare as equal. */
function asJson<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value));
}

function keysOf(...objects: object[]): string[] {
  return [...new Set(objects.flatMap(Object.keys))];
}

function own(object: Record<string, unknown>, key: string): unknown {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}
