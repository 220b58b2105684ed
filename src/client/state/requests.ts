import { useEffect, useRef, useState } from "react";
import type { Failure } from "../../protocol/failure.ts";
import { failureOf } from "../connection/api.ts";

export interface Action {
  busy: boolean;
  failure?: Failure;
  /** Does nothing while an earlier run is under way. */
  run(work: () => Promise<unknown>): Promise<void>;
}

/** Something that a person asks for, with its failure kept for showing beside the control. */
export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  const running = useRef(false);

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (running.current) return;

    running.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, failure: failureOf(error) });
    } finally {
      running.current = false;
    }
  }

  return { ...state, run };
}

interface Loaded<Value> {
  value?: Value;
  failure?: Failure;
}

/** Loads again whenever `load` changes. The last value stays until the next one is there. */
export function useLoaded<Value>(load: () => Promise<Value>): Loaded<Value> {
  const [state, setState] = useState<Loaded<Value>>({});

  useEffect(() => {
    let current = true;
    load().then(
      (value) => current && setState({ value }),
      (error) => current && setState(({ value }) => ({ value, failure: failureOf(error) })),
    );
    return () => {
      current = false;
    };
  }, [load]);

  return state;
}
