import { lazy, type ReactNode, Suspense, useMemo, useRef, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import { create } from "zustand";
import { persist } from "zustand/middleware";
import type { AgentInfo, Status } from "../../protocol/api.ts";
import type { Contender } from "../../protocol/comparisons.ts";
import type {
  Conversation,
  OutgoingMessage,
  NewConversation as Settings,
  ShellCommand,
  ThinkingLevel,
} from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Mode } from "../../protocol/permission.ts";
import { AgentCaveat, AgentObstacle, isReady } from "../composer/agents/agent-notes.tsx";
import { routesFor } from "../composer/agents/offer.ts";
import { loadAssistants, placeholderOf } from "../composer/assistants.ts";
import type { ChoiceChange } from "../composer/choices.tsx";
import { Composer } from "../composer/composer.tsx";
import { findModel } from "../composer/model-picker.tsx";
import type { FindFiles } from "../composer/suggestions.ts";
import { call } from "../state/connection/api.ts";
import { follow } from "../state/followed.ts";
import { isUsable } from "../state/host.ts";
import { conversationPath } from "../state/navigation.ts";
import { useLoaded } from "../state/requests.ts";
import { usePreferences } from "../state/stored.ts";
import { changeUnsent, HOME, readUnsent, type Written } from "../state/unsent.ts";
import { t } from "../text/translate.ts";
import { comparisonPath } from "../views/draft-marks.tsx";
import { FolderPicker } from "../views/folder-picker.tsx";
import { AgentPicker } from "./agent-picker.tsx";
import { AssistantPicker } from "./assistant-picker.tsx";

const Several = lazy(async () => ({ default: (await import("../panel/drafts/several.tsx")).Several }));

interface Picks {
  agent?: string;
  model?: string;
  mode?: Mode;
}

interface Start {
  thinking?: ThinkingLevel;
  draft?: boolean;
  /** Who else gets the next task, each in a draft of their own. */
  others?: Contender[];
  /** By the id of an agent that has a sign-in of its own. A key that was picked for another must not replace that. */
  models?: Record<string, string>;
  /** What is picked while an assistant is chosen goes with it, and leaves the person's usual choices alone. */
  assistant?: Picks & { id: string };
}

const useStart = create<Start>()(persist((): Start => ({}), { name: "belay.start" }));

export function NewConversation({ status, firstAgent }: { status: Status; firstAgent: AgentInfo }): ReactNode {
  const { workspace, ...usual } = usePreferences();
  const { thinking, models, assistant: chosen, draft, others = [] } = useStart();
  const inDraft = Boolean(draft && workspace);
  const [network, setNetwork] = useState(false);
  /** A message that was sent on the heels of the first one belongs to the same conversation. */
  const opened = useRef<ConversationId>(undefined);
  const assistants = useLoaded(loadAssistants).value?.filter(({ off }) => !off);

  const preset = assistants?.find(({ id }) => id === chosen?.id);
  // Until the list is there, the host applies the assistant that was chosen.
  const assistant = preset || !assistants ? chosen : undefined;
  const picks: Picks = { ...preset, ...assistant };

  const agent = status.agents.find(({ id }) => id === (picks.agent ?? usual.agent)) ?? firstAgent;
  const routes = routesFor(agent, status.routes);
  const wanted = [models?.[agent.id], ...(agent.signIn === "first" ? [] : [usual.model, status.defaultModel])];
  const usualModel = wanted.map((ref) => findModel(routes, ref)).find(Boolean);
  const model = agent.ownModels ? undefined : (picks.model ?? (usualModel ?? routes.find(isUsable)?.models[0])?.ref);
  const usualMode = (usual.modeInsteadOf === status.defaultMode && usual.mode) || status.defaultMode;
  const mode = agent.modes.find((offered) => offered === (picks.mode ?? usualMode)) ?? "default";

  const findFiles = useMemo<FindFiles | undefined>(
    () => (workspace ? (text) => call("findFilesInFolder", { query: { folder: workspace, text } }) : undefined),
    [workspace],
  );

  function pick(picked: Picks): void {
    if (assistant) useStart.setState({ assistant: { ...assistant, ...picked } });
    else if (picked.model && agent.signIn) useStart.setState({ models: { ...models, [agent.id]: picked.model } });
    else usePreferences.setState({ ...picked, ...(picked.mode && { modeInsteadOf: status.defaultMode }) });
  }

  function change({ network, thinking, ...picked }: ChoiceChange): void {
    if (network !== undefined) setNetwork(network);
    if (thinking) useStart.setState({ thinking });
    pick(picked);
  }

  const onDraft = workspace ? (on: boolean) => useStart.setState({ draft: on }) : undefined;

  function readSettings({
    id: sentId,
    reserved,
    files,
  }: Written): Pick<Settings, "id" | "assistant" | "thinking" | "mode" | "network"> {
    // The id lasts until the message changes, so sending it again makes no second conversation.
    const id = reserved && files.length > 0 ? reserved : (sentId as ConversationId);
    return { id, assistant: assistant?.id, thinking, mode, network };
  }

  function open(sent: Written, message?: OutgoingMessage): Promise<Conversation> {
    const body = { ...readSettings(sent), agent: agent.id, model, workspace, draft: inDraft, message };
    return call("createConversation", { body });
  }

  /** The page is loaded first, so that no key falls between the two fields. What has been typed meanwhile goes along. */
  async function enter(conversation: Conversation, attached?: Pick<Written, "files" | "folders">): Promise<void> {
    opened.current = conversation.id;
    await follow(conversation.id);

    changeUnsent(conversation.id, { text: readUnsent(HOME).text, ...attached });
    changeUnsent(HOME, { text: "", ...(attached && { files: [], folders: [], reserved: undefined }) });
    navigate(conversationPath(conversation));
  }

  async function send(message: OutgoingMessage, sent: Written): Promise<unknown> {
    if (opened.current) return call("sendMessage", { params: { conversationId: opened.current }, body: message });
    if (!workspace || !inDraft || others.length === 0) return enter(await open(sent, message));

    const contenders = [{ agent: agent.id, model }, ...others];
    const [first] = await call("startComparison", { body: { ...readSettings(sent), workspace, contenders, message } });
    useStart.setState({ others: [] });
    if (first) navigate(comparisonPath(first.id));
  }

  async function runShell(body: ShellCommand, sent: Written): Promise<unknown> {
    if (opened.current) return call("runShell", { params: { conversationId: opened.current }, body });

    const conversation = await open(sent);
    await call("runShell", { params: { conversationId: conversation.id }, body });
    // A command takes no attachments, so they wait for the first message.
    return enter(conversation, { files: sent.files, folders: sent.folders });
  }

  return (
    <>
      <div className="mb-2 flex items-center justify-between gap-2 px-2">
        <FolderPicker
          value={workspace}
          recent={status.recentFolders}
          onChange={(folder) => usePreferences.setState({ workspace: folder })}
        />
        <AgentPicker agents={status.agents} selected={agent} onChange={(id) => pick({ agent: id })} />
      </div>

      {isReady(agent, routes) ? (
        <Composer
          choices={{ agent, routes, model, thinking, mode, network, inDraft, onDraft, change }}
          placeholder={preset ? placeholderOf(preset) : t("home.placeholder")}
          findFiles={findFiles}
          onSend={send}
          onShell={runShell}
        />
      ) : (
        <AgentObstacle agent={agent} />
      )}
      {inDraft && isReady(agent, routes) && (
        <Suspense>
          <Several
            status={status}
            first={{ agent: agent.id, model }}
            others={others}
            onChange={(picked) => useStart.setState({ others: picked })}
          />
        </Suspense>
      )}
      {agent.ownTools && !agent.problem && (
        <p className="mt-2 px-4 text-faint text-xs">
          <AgentCaveat agent={agent} />
        </p>
      )}

      <AssistantPicker
        status={status}
        assistants={assistants ?? []}
        selected={preset}
        onChange={(id) => useStart.setState({ assistant: id === undefined ? undefined : { id } })}
      />
    </>
  );
}
