import { create } from "zustand";
import type { Failure } from "../../protocol/failure.ts";
import { type Catalogue, fill, type Phrase, type Phrased, type Value } from "../../protocol/phrases/fill.ts";
import type { Subject, Wordings } from "../../protocol/phrases/say.ts";
import { joinSentences } from "./format.ts";
import { language } from "./translate.ts";

type PageSubject = Exclude<Subject, "tour" | "exported">;

/** A subject is fetched when one of its phrases is first shown. English needs none: the host's own text is English. */
const CHINESE: { [Name in PageSubject]: () => Promise<Record<Name, Wordings<Name>>> } = {
  agents: () => import("../../protocol/phrases/zh/agents.ts"),
  approvals: () => import("../../protocol/phrases/zh/approvals.ts"),
  away: () => import("../../protocol/phrases/zh/away.ts"),
  changes: () => import("../../protocol/phrases/zh/changes.ts"),
  conversations: () => import("../../protocol/phrases/zh/conversations.ts"),
  diagnostics: () => import("../../protocol/phrases/zh/diagnostics.ts"),
  expected: () => import("../../protocol/phrases/zh/expected.ts"),
  extensions: () => import("../../protocol/phrases/zh/extensions.ts"),
  install: () => import("../../protocol/phrases/zh/install.ts"),
  mcp: () => import("../../protocol/phrases/zh/mcp.ts"),
  models: () => import("../../protocol/phrases/zh/models.ts"),
  risks: () => import("../../protocol/phrases/zh/risks.ts"),
  sandbox: () => import("../../protocol/phrases/zh/sandbox.ts"),
  skills: () => import("../../protocol/phrases/zh/skills.ts"),
  system: () => import("../../protocol/phrases/zh/system.ts"),
  trust: () => import("../../protocol/phrases/zh/trust.ts"),
};

type TextField<Fields> = {
  [Name in keyof Fields & string]-?: NonNullable<Fields[Name]> extends string | string[] ? Name : never;
}[keyof Fields & string];

/** A text field of one of the host's records, in the person's language. `index` picks from a list. Empty if absent. */
export type Word = <Fields extends Phrased>(fields: Fields, name: TextField<Fields>, index?: number) => string;

const loading = new Map<string, Promise<void>>();
let catalogue: Catalogue = {};

/** Gives a new function whenever more wordings have come. */
const useWording = create<{ word: Word }>(() => ({ word: wordWith(catalogue) }));

export function useWords(): Word {
  return useWording(({ word }) => word);
}

/** For text that is kept, and so cannot be worded again. */
export async function wordLater({ phrases = {} }: Phrased): Promise<Word> {
  if (language !== "en") await Promise.all(Object.values(phrases).flatMap(subjectsOf).map(load));
  return useWording.getState().word;
}

export function wordFailure(failure: Failure, word: Word): string {
  return joinSentences([word(failure, "message"), word(failure, "hint")]);
}

function wordWith(known: Catalogue): Word {
  return (fields, name, index) => {
    const english = String([fields[name]].flat()[index ?? 0] ?? "");
    const phrase = fields.phrases?.[index === undefined ? name : `${name}.${index}`];
    if (!phrase || language === "en") return english;

    for (const subject of subjectsOf(phrase)) void load(subject);
    return fill(known, phrase) ?? english;
  };
}

function subjectsOf(value: Value): string[] {
  if (typeof value !== "object") return [];
  if (Array.isArray(value)) return value.flatMap(subjectsOf);

  const { code, values = {} }: Phrase = value;
  return [code.replace(/\..*/, ""), ...Object.values(values).flatMap(subjectsOf)];
}

/** If it cannot be had, as while the host is away, the English stays, and the next use tries again. */
function load(subject: string): Promise<void> | undefined {
  if (loading.has(subject) || !Object.hasOwn(CHINESE, subject)) return loading.get(subject);

  const loaded = CHINESE[subject as PageSubject]().then(
    (wordings) => {
      catalogue = { ...catalogue, ...wordings };
      useWording.setState({ word: wordWith(catalogue) });
    },
    () => void loading.delete(subject),
  );
  loading.set(subject, loaded);
  return loaded;
}
