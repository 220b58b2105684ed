import { Menu } from "@base-ui/react/menu";
import { CircleAlert, Ellipsis, Hand, Pencil, Trash2 } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../protocol/conversations.ts";
import { IconButton, Spinner } from "../controls/button.tsx";
import { useOnline } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { DeleteDialog, RenameDialog } from "./conversation-dialogs.tsx";
import { conversationPath, useDrawer } from "./navigation.ts";

const MARKS = {
  running: <Spinner />,
  waiting: <Hand className="size-3.5 text-warning" />,
  failed: <CircleAlert className="size-3.5 text-danger" />,
};

interface LinkProps {
  conversation: Conversation;
  current: boolean;
}

export const ConversationLink = memo(function ConversationLink({ conversation, current }: LinkProps): ReactNode {
  const [dialog, setDialog] = useState<"rename" | "delete">();
  const mark = markOf(conversation, useOnline());
  const close = (): void => setDialog(undefined);

  return (
    <li className={`group flex items-center rounded-lg hover:bg-hover ${current ? "bg-hover" : "text-muted"}`}>
      <Link
        href={conversationPath(conversation)}
        aria-current={current ? "page" : undefined}
        title={conversation.name}
        onClick={() => useDrawer.setState(false)}
        className="flex h-8 min-w-0 flex-1 items-center gap-2 rounded-lg pl-2.5 text-sm pointer-coarse:h-11"
      >
        {mark ? (
          <span role="img" aria-label={t(`list.mark.${mark}`)} title={t(`list.mark.${mark}`)}>
            {MARKS[mark]}
          </span>
        ) : (
          <span className="w-3.5 shrink-0" />
        )}
        <span className="truncate">{conversation.name}</span>
      </Link>

      <Menu.Root>
        <Menu.Trigger
          render={<IconButton label={t("list.actions", { name: conversation.name })} />}
          className="opacity-0 group-hover:opacity-100 focus-visible:opacity-100 data-popup-open:opacity-100 pointer-coarse:opacity-100"
        >
          <Ellipsis />
        </Menu.Trigger>
        <Menu.Portal>
          <Menu.Positioner align="start" sideOffset={4}>
            <Menu.Popup className="popup w-40 p-1">
              <Menu.Item className="option" onClick={() => setDialog("rename")}>
                <Pencil />
                {t("list.rename")}
              </Menu.Item>
              <Menu.Item className="option text-danger" onClick={() => setDialog("delete")}>
                <Trash2 />
                {t("list.delete")}
              </Menu.Item>
            </Menu.Popup>
          </Menu.Positioner>
        </Menu.Portal>
      </Menu.Root>

      {dialog === "rename" && <RenameDialog conversation={conversation} onClose={close} />}
      {dialog === "delete" && <DeleteDialog conversation={conversation} onClose={close} />}
    </li>
  );
});

function markOf({ status, state }: Conversation, online: boolean): keyof typeof MARKS | undefined {
  if (status === "error") return "failed";
  if (!online || status !== "running") return undefined;
  return state.waiting > 0 ? "waiting" : "running";
}
