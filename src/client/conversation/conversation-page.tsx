import { Bot, Compass, Folder, type LucideIcon, Sparkles } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import type { Extra } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { nameOf } from "../composer/assistants.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { Loading, Placeholder } from "../controls/placeholders.tsx";
import { ContextMeter } from "../observe/usage/context-meter.tsx";
import { PanelButtons } from "../panel/panel-buttons.tsx";
import { WithSidePanel } from "../panel/side-panel.tsx";
import { SubagentDock } from "../panel/team/lazy.tsx";
import { follow, unfollow, useFollowed } from "../state/followed.ts";
import { useHost } from "../state/host.ts";
import { showPanel } from "../state/panel.ts";
import { shortPath } from "../state/short-path.ts";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";
import { DraftButtons } from "../views/draft-marks.tsx";
import { pickedFolder } from "../views/folder.ts";
import { useFolderNames } from "../views/known-folders.ts";
import { Page } from "../views/page.tsx";
import { ResendDialog } from "./branches/resend-dialog.tsx";
import { Dock } from "./dock.tsx";
import { useMarkRead } from "./mark-read.ts";
import { RewindDialog } from "./rewind/rewind-dialog.tsx";
import { Transcript } from "./transcript.tsx";

interface PageProps {
  conversationId: ConversationId;
  status: Status;
}

export function ConversationPage({ conversationId, status }: PageProps): ReactNode {
  const word = useWords();
  const conversation = useFollowed(({ snapshot }) => snapshot?.conversation);
  const failure = useFollowed((followed) => followed.failure);
  const deleted = useHost((host) => host.deleted.includes(conversationId));
  useMarkRead();

  useEffect(() => {
    void follow(conversationId);
    return unfollow;
  }, [conversationId]);

  if (deleted || failure?.code === "NOT_FOUND" || failure?.layer === "usage") {
    return (
      <Page>
        <Placeholder title={t("conversation.gone")} text={t("conversation.goneHint")}>
          <Link href="/" className={buttonClass()}>
            {t("common.goHome")}
          </Link>
        </Placeholder>
      </Page>
    );
  }

  if (failure) {
    return (
      <Page>
        <Placeholder title={word(failure, "message")} text={word(failure, "hint")}>
          <Button onClick={() => follow(conversationId)}>{t("common.retry")}</Button>
        </Placeholder>
      </Page>
    );
  }

  if (conversation?.id !== conversationId) {
    return (
      <Page>
        <Loading />
      </Page>
    );
  }

  const agentName = status.agents.find(({ id }) => id === conversation.type)?.name ?? conversation.type;
  const details = (
    <>
      {conversation.extra.assistant && <Name icon={Sparkles} name={nameOf(conversation.extra.assistant)} />}
      {conversation.type !== "builtin" && <Name icon={Bot} name={agentName} />}
      <DraftButtons conversation={conversation} />
      <Workspace extra={conversation.extra} />
      <ContextMeter conversation={conversation} onOpen={() => showPanel("usage")} />
      <PanelButtons conversation={conversation} />
    </>
  );

  return (
    <WithSidePanel conversation={conversation}>
      <Page title={conversation.name} details={details}>
        {conversation.extra.tour && (
          <p className="flex justify-center gap-2 border-b bg-sunken px-4 py-2 text-sm">
            <Compass className="mt-0.5 text-accent" />
            <span>
              <strong className="mr-2 font-semibold text-accent">{t("conversation.tour")}</strong>
              {t("conversation.tourText")}
            </span>
          </p>
        )}
        <Transcript conversationId={conversationId} />
        {conversation.extra.parent ? (
          <SubagentDock conversation={conversation} />
        ) : (
          <Dock conversation={conversation} status={status} />
        )}
        <ResendDialog />
        <RewindDialog conversationId={conversationId} />
      </Page>
    </WithSidePanel>
  );
}

function Name({ icon: Icon, name }: { icon: LucideIcon; name: string }): ReactNode {
  return (
    <span title={name} className="flex max-w-[20%] items-center gap-1.5 text-faint text-xs">
      <Icon className="size-3.5" />
      <span className="truncate max-sm:sr-only">{name}</span>
    </span>
  );
}

function Workspace({ extra }: { extra: Extra }): ReactNode {
  const nameFolder = useFolderNames();
  const folder = pickedFolder(extra);

  return (
    <span
      title={folder ?? extra.workspace}
      className={`flex max-w-[40%] items-center gap-1.5 text-faint text-xs crowded:hidden ${extra.draft ? "max-sm:hidden" : ""}`}
    >
      <Folder className="size-3.5" />
      <span className="truncate max-sm:hidden group-has-data-panel/shell:hidden">
        {folder ? shortPath(folder) : t("common.ownFolder")}
      </span>
      <span className="truncate sm:hidden group-has-data-panel/shell:inline">
        {folder ? nameFolder(folder) : t("common.ownFolder")}
      </span>
    </span>
  );
}
