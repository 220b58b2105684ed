import { useEffect, useRef, useState } from "react";
import type { Failure } from "../../protocol/failure.ts";
import { failureOf } from "./connection/api.ts";
import { useHost } from "./host.ts";

export interface Action {
  busy: boolean;
  failure?: Failure;
  /** Does nothing while an earlier run is under way. */
  run(work: () => Promise<unknown>): Promise<void>;
}

/** A failure to show. That the host did not answer is forgotten once the page is connected again. */
export function useFailure(): [Failure | undefined, (failure: Failure | undefined) => void] {
  const [kept, keep] = useState<{ failure?: Failure; connections?: number }>({});
  const stale = useHost(({ connections }) => kept.failure?.code === "UNREACHABLE" && connections !== kept.connections);

  return [
    stale ? undefined : kept.failure,
    (failure) => keep({ failure, connections: useHost.getState().connections }),
  ];
}

/** Something that a person asks for, with its failure kept for showing beside the control. */
export function useAction(): Action {
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useFailure();
  const running = useRef(false);

  async function run(work: () => Promise<unknown>): Promise<void> {
    if (running.current) return;

    running.current = true;
    setBusy(true);
    setFailure(undefined);
    try {
      await work();
    } catch (error) {
      setFailure(failureOf(error));
    } finally {
      running.current = false;
      setBusy(false);
    }
  }

  return { busy, failure, run };
}

export interface Loaded<Value> {
  value?: Value;
  failure?: Failure;
}

/** Loads again when `load` or `revision` changes, and on reconnecting. The last value stays until the next is there. */
export function useLoaded<Value>(load: () => Promise<Value>, revision?: number | string): Loaded<Value> {
  const [state, setState] = useState<Loaded<Value>>({});
  const connections = useHost((host) => host.connections);

  // biome-ignore lint/correctness/useExhaustiveDependencies: the last two only say when to load
  useEffect(() => {
    let current = true;
    load().then(
      (value) => current && setState({ value }),
      (error) => current && setState(({ value }) => ({ value, failure: failureOf(error) })),
    );
    return () => {
      current = false;
    };
  }, [load, revision, connections]);

  return state;
}
