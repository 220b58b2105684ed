import { Pencil, Terminal } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import type { Junction, Run } from "../../protocol/conversations.ts";
import { IconButton } from "../controls/button.tsx";
import { CopyButton } from "../controls/copy-button.tsx";
import { adoptLostFocus } from "../controls/focus.ts";
import { FailureNotice } from "../controls/notice.tsx";
import { RewindFromMessage } from "../panel/changes/rewind-button.tsx";
import { useKept } from "../state/kept.ts";
import { useAction } from "../state/requests.ts";
import { formatTime } from "../text/format.ts";
import { language, t } from "../text/translate.ts";
import { defuse, Visible } from "../text/visible.tsx";
import { Attachments } from "./attachments.tsx";
import { Editor } from "./branches/editor.tsx";
import { ForkMenu } from "./branches/fork.tsx";
import { rewriteKey, type TextMessage, useCanBranch, useHasBranches } from "./branches/state.ts";
import { Switcher } from "./branches/switcher.tsx";

const BUBBLE =
  "max-h-[60dvh] max-w-[85%] overflow-y-auto whitespace-pre-wrap rounded-2xl rounded-br-md px-4 py-2.5 wrap-anywhere";

interface RequestProps {
  message: TextMessage;
  run?: Run;
  junction?: Junction;
}

/** A message of the person's, with what can be done from it. */
export function Request({ message, run, junction }: RequestProps): ReactNode {
  const { conversationId, createdAt } = message;
  const text = message.content.content;
  const [edited, setEdited] = useKept<string>(rewriteKey(message));
  const hasBranches = useHasBranches();
  const canBranch = useCanBranch();
  const action = useAction();
  const isShell = run?.kind === "shell";

  // The keyboard goes back to where it was when the editor closes.
  const pencil = useRef<HTMLButtonElement>(null);
  const isEditing = edited !== undefined;
  useEffect(() => (isEditing ? () => adoptLostFocus(pencil.current) : undefined), [isEditing]);

  if (isEditing) {
    return (
      <div className="flex flex-col items-end pt-2">
        <Attachments message={message} />
        <Editor message={message} text={edited} />
      </div>
    );
  }

  return (
    <div className="group flex flex-col items-end pt-2">
      <Attachments message={message} />
      {isShell ? (
        <p data-position="right" className={`${BUBBLE} flex gap-2 border bg-sunken font-mono text-code`}>
          <Terminal role="img" aria-label={t("conversation.ownCommand")} className="mt-0.5 text-accent" />
          <span className="min-w-0">
            <Visible text={text.replace(/^!/, "")} />
          </span>
        </p>
      ) : (
        <p data-position="right" className={`${BUBBLE} bg-accent-soft`}>
          {defuse(text)}
        </p>
      )}

      <div className="flex items-center">
        <div className="flex items-center opacity-0 group-hover:opacity-100 focus-within:opacity-100 has-data-popup-open:opacity-100 pointer-coarse:opacity-100">
          <time title={new Date(createdAt).toLocaleString(language)} className="px-2 text-faint text-xs max-sm:hidden">
            {formatTime(createdAt)}
          </time>
          <CopyButton text={defuse(text)} label={t("conversation.copyMessage")} />
          {hasBranches && !isShell && (
            <IconButton
              ref={pencil}
              label={t("conversation.resend.edit")}
              disabled={!canBranch}
              onClick={() => setEdited(text)}
            >
              <Pencil className="size-3.5" />
            </IconButton>
          )}
          {run && <RewindFromMessage turn={run.turn} />}
          {hasBranches && <ForkMenu message={message} action={action} />}
        </div>
        {junction && <Switcher conversationId={conversationId} junction={junction} action={action} />}
      </div>
      <FailureNotice failure={action.failure} />
    </div>
  );
}
