import { useRef, useState } from "react";
import type { Failure } from "../../protocol/failure.ts";
import { useKept } from "./kept.ts";
import { type Loaded, useAction, useLoaded } from "./requests.ts";

/** Like `useLoaded`, for what a form edits. Once `refresh` has resolved, `value` is what the host has. */
export function useStored<Value>(load: () => Promise<Value>): Loaded<Value> & { refresh(): Promise<void> } {
  const loaded = useLoaded(load);
  const [fresh, setFresh] = useState<{ value: Value; insteadOf: Loaded<Value> }>();

  return {
    ...(fresh?.insteadOf === loaded ? { value: fresh.value } : loaded),
    refresh: async () => setFresh({ value: await load(), insteadOf: loaded }),
  };
}

export interface Edit<Value> {
  /** What was stored when the person began, by which the host tells their edits from another's. */
  base: Value;
  draft: Value;
  state?: "unsaved" | "saved";
  busy: boolean;
  failure?: Failure;
  change(part: Partial<Value>): void;
  save(): Promise<void>;
  discard(): void;
}

interface Storage<Value> {
  save(draft: Value, base: Value): Promise<unknown>;
  /** Resolves once `stored` is up to date. */
  refresh(): Promise<unknown>;
}

/** A person's changes to something that is stored. They outlast a reload, so `stored` must hold no secret. */
export function useEdit<Value extends object>(key: string, stored: Value, storage: Storage<Value>): Edit<Value> {
  const [kept, keep] = useKept<{ base: Value; draft: Value }>(key);
  const [isSaved, setSaved] = useState(false);
  const { busy, failure, run } = useAction();
  const { base, draft } = kept ?? { base: stored, draft: stored };
  const latest = useRef(draft);

  return {
    base,
    draft,
    state: kept ? "unsaved" : isSaved ? "saved" : undefined,
    busy,
    failure: kept && failure,
    change(part) {
      latest.current = { ...draft, ...part };
      keep({ base, draft: latest.current });
    },
    save: () =>
      run(async () => {
        latest.current = draft;
        await storage.save(draft, base);
        await storage.refresh();
        // What was typed meanwhile is still to be saved.
        keep(latest.current === draft ? undefined : { base: draft, draft: latest.current });
        setSaved(true);
      }),
    discard() {
      keep(undefined);
      setSaved(false);
      void run(storage.refresh);
    },
  };
}
