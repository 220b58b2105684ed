import { useCallback, useMemo } from "react";
import { call } from "../state/connection/api.ts";
import { useLoaded } from "../state/requests.ts";
import type { Command } from "./commands.ts";

/** The servers' prompts for the `/` menu. Listing them starts the servers, so it waits until they are wanted. */
export function useMcpPrompts(isWanted: boolean, workspace: string | undefined): Command[] {
  const load = useCallback(
    async () => (isWanted ? call("listMcpPrompts", { query: { workspace } }) : []),
    [isWanted, workspace],
  );
  const { value } = useLoaded(load);
  return useMemo(
    () => value?.map(({ name, description, argumentHint }) => ({ name, description, argument: argumentHint })) ?? [],
    [value],
  );
}
