import { Bot } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { navigate } from "wouter/use-browser-location";
import type { AgentInfo, Status } from "../../protocol/api.ts";
import type { OutgoingMessage } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { Composer } from "../composer/composer.tsx";
import { ModePicker } from "../composer/mode-picker.tsx";
import { findModel, ModelPicker } from "../composer/model-picker.tsx";
import { NetworkSwitch } from "../composer/network-switch.tsx";
import { call } from "../connection/api.ts";
import { Button } from "../controls/button.tsx";
import { Logo } from "../controls/placeholders.tsx";
import { conversationPath } from "../shell/navigation.ts";
import { Page } from "../shell/page.tsx";
import { isUsable, refreshStatus } from "../state/host.ts";
import { usePreferences } from "../state/stored.ts";
import { t } from "../text/translate.ts";
import { FirstRun, TourLink } from "./first-run.tsx";
import { FolderPicker } from "./folder-picker.tsx";
import { Unfinished } from "./unfinished.tsx";

export function HomePage({ status }: { status: Status }): ReactNode {
  const agentId = usePreferences(({ agent }) => agent);
  const agent = status.agents.find(({ id }) => id === agentId) ?? status.agents[0];
  const ready = agent && status.routes.some(isUsable);

  // The recent folders change with each new conversation.
  useEffect(() => void refreshStatus(), []);

  return (
    <Page>
      <div className="flex min-h-0 flex-1 overflow-y-auto">
        <div className="column my-auto max-w-184 pt-4 pb-[12dvh]">
          <div className="mb-8 flex flex-col items-center text-center">
            <Logo className="mb-5 size-11" />
            <h1 className="font-semibold text-2xl tracking-tight">{t(ready ? "home.title" : "home.welcome")}</h1>
            <p className="mt-2 max-w-md text-balance text-muted">{t(ready ? "home.subtitle" : "home.welcomeText")}</p>
          </div>
          {ready ? <NewConversation status={status} agent={agent} /> : <FirstRun />}
          <Unfinished />
        </div>
      </div>
    </Page>
  );
}

function NewConversation({ status, agent }: { status: Status; agent: AgentInfo }): ReactNode {
  const last = usePreferences();
  const [network, setNetwork] = useState(false);

  const model = findModel(status.routes, last.model)?.ref ?? status.defaultModel ?? undefined;
  const mode = last.mode && agent.modes.includes(last.mode) ? last.mode : "default";
  const { workspace } = last;

  async function start(message: OutgoingMessage): Promise<void> {
    // The draft's id lasts until its text changes, so sending it again makes no second conversation.
    const body = { id: message.id as ConversationId, agent: agent.id, model, mode, network, workspace, message };
    navigate(conversationPath(await call("createConversation", { body })));
  }

  return (
    <>
      <div className="mb-2 flex items-center justify-between gap-2 px-2">
        <FolderPicker
          value={workspace}
          recent={status.recentFolders}
          onChange={(folder) => usePreferences.setState({ workspace: folder })}
        />
        <AgentPicker agents={status.agents} selected={agent} />
      </div>

      <Composer agent={agent.id} place="home" placeholder={t("home.placeholder")} tall onSend={start}>
        <ModePicker
          agent={agent.id}
          modes={agent.modes}
          value={mode}
          onChange={(picked) => usePreferences.setState({ mode: picked })}
        />
        <ModelPicker
          routes={status.routes}
          value={model ?? ""}
          onChange={(picked) => usePreferences.setState({ model: picked })}
        />
        <NetworkSwitch value={network} onChange={setNetwork} />
      </Composer>

      <TourLink />
    </>
  );
}

function AgentPicker({ agents, selected }: { agents: AgentInfo[]; selected: AgentInfo }): ReactNode {
  return (
    <fieldset aria-label={t("home.agent")} className="flex shrink-0 gap-1">
      {agents.map(({ id, name }) => (
        <Button
          key={id}
          tone="quiet"
          shape="chip"
          aria-pressed={id === selected.id}
          data-agent-backend={id}
          data-agent-selected={id === selected.id}
          className="aria-pressed:bg-accent-soft aria-pressed:text-accent"
          onClick={() => usePreferences.setState({ agent: id })}
        >
          <Bot />
          {name}
        </Button>
      ))}
    </fieldset>
  );
}
