import { useCallback, useMemo } from "react";
import type { Conversation } from "../../protocol/conversations.ts";
import { call } from "../state/connection/api.ts";
import { useLoaded } from "../state/requests.ts";
import type { Command } from "./commands.ts";
import { useTrustRevision } from "./trust/state.ts";
import { usePickedFolder } from "./use-skills.ts";

/** Extensions' commands for the `/` menu. They are sent as text, which the extensions' process takes. */
export function useExtensionCommands(agent: string, conversation?: Conversation): Command[] {
  const workspace = usePickedFolder(conversation);
  const load = useCallback(
    async () => (agent === "builtin" ? (await call("listExtensions", { query: { workspace } })).extensions : []),
    [agent, workspace],
  );
  const { value } = useLoaded(load, `${useTrustRevision()} ${conversation?.state.turn}`);
  return useMemo(() => value?.flatMap(({ commands }) => commands) ?? [], [value]);
}
