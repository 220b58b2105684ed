import { useCallback, useMemo } from "react";
import type { Conversation } from "../../protocol/conversations.ts";
import type { SkillCommand } from "../../protocol/skills.ts";
import { call } from "../state/connection/api.ts";
import { useLoaded } from "../state/requests.ts";
import { usePreferences } from "../state/stored.ts";
import { useWords } from "../text/words.ts";
import { pickedFolder } from "../views/folder.ts";
import type { Command } from "./commands.ts";
import { useTrustRevision } from "./trust/state.ts";

export function commandName({ kind, name }: SkillCommand): string {
  return kind === "skill" ? `skill:${name}` : name;
}

/** The folder that the person picked, for a conversation or for the next one. */
export function usePickedFolder(conversation?: Conversation): string | undefined {
  const next = usePreferences(({ workspace }) => workspace);
  if (!conversation) return next;
  return pickedFolder(conversation.extra);
}

/** Skills and templates for the `/` menu. They are sent as text, which the host expands. */
export function useSkillCommands(conversation?: Conversation): Command[] {
  const folder = usePickedFolder(conversation);
  const load = useCallback(() => call("listSkillCommands", { query: { folder } }), [folder]);
  const { value } = useLoaded(load, `${useTrustRevision()} ${conversation?.state.turn}`);
  const word = useWords();
  const only = conversation?.extra.assistant?.skills;

  return useMemo(
    () =>
      (value ?? [])
        .filter(
          ({ kind, name }) =>
            kind === "template" || (only?.some((one) => one.toLowerCase() === name.toLowerCase()) ?? true),
        )
        .map((skill) => ({
          name: commandName(skill),
          description: word(skill, "description"),
          argument: skill.argumentHint,
        })),
    [value, only, word],
  );
}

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
