import { Brain, FoldVertical, GitBranch, Scissors } from "lucide-react";
import { memo, type ReactNode } from "react";
import type { Junction, Run } from "../../protocol/conversations.ts";
import type { Message } from "../../protocol/messages.ts";
import { Fold } from "../controls/fold.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { useOnline } from "../state/host.ts";
import { useAction } from "../state/requests.ts";
import { formatDuration } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { useWords } from "../text/words.ts";
import { Markdown } from "../views/markdown/markdown.tsx";
import { Plan } from "./acp/plan.tsx";
import { Switcher } from "./branches/switcher.tsx";
import { Request } from "./request.tsx";
import { FoldIfAskedAgain } from "./retries/broken-reply.tsx";
import { ToolGroup } from "./tool-group.tsx";

const GLIMPSE_CHARS = 90;

type MessageOf<Type extends Message["type"]> = { message: Extract<Message, { type: Type }> };

interface MessageProps {
  message: Message;
  run?: Run;
  /** Given if other branches part from the conversation here. */
  junction?: Junction;
}

export const MessageView = memo(function MessageView({ message, run, junction }: MessageProps): ReactNode {
  const action = useAction();
  if (message.type === "text" && message.position === "right") {
    return <Request message={message} run={run} junction={junction} />;
  }

  return (
    <>
      {junction && <Switcher conversationId={message.conversationId} junction={junction} action={action} />}
      <FailureNotice failure={action.failure} />
      <Body message={message} run={run} />
    </>
  );
});

function Body({ message, run }: MessageProps): ReactNode {
  const word = useWords();
  switch (message.type) {
    case "text":
      return (
        <FoldIfAskedAgain message={message}>
          <Reply message={message} />
        </FoldIfAskedAgain>
      );
    case "thinking":
      return <Thinking message={message} />;
    case "tool_group":
      return <ToolGroup message={message} typed={run?.kind === "shell"} />;
    case "notice": {
      const { level, failure, summary, plan } = message.content;
      if (plan) return <Plan id={message.id} steps={plan} />;
      if (summary !== undefined) return <Summary id={message.id} text={summary} ofBranch={run?.kind === "summary"} />;

      return (
        <div className="py-2">
          {failure ? (
            <FailureNotice failure={failure} level={level} />
          ) : (
            <Notice level={level}>{defuse(word(message.content, "content"))}</Notice>
          )}
        </div>
      );
    }
    default:
      return null;
  }
}

/** What the model was given in place of earlier messages, or of a branch that the person left. */
function Summary({ id, text, ofBranch }: { id: string; text: string; ofBranch: boolean }): ReactNode {
  const kind = ofBranch ? "branch" : "compaction";
  const summary = (
    <>
      {ofBranch ? <GitBranch className="text-accent" /> : <FoldVertical className="text-accent" />}
      <span className="truncate font-medium">{t(`conversation.summary.${kind}`)}</span>
      <span className="flex-1 border-line-strong border-t border-dashed" />
    </>
  );

  return (
    <div className="pt-2">
      <Fold id={id} summary={summary}>
        <div className="space-y-2 rounded-xl border bg-surface px-4 py-3 text-sm">
          <p className="text-faint text-xs">{t(`conversation.summary.${kind}Hint`)}</p>
          <Markdown text={text} streaming={false} />
        </div>
      </Fold>
    </div>
  );
}

function Reply({ message: { content, status } }: MessageOf<"text">): ReactNode {
  return (
    <div data-position="left" className="py-2">
      <Markdown text={content.content} streaming={status === "pending" || status === "work"} />
      {(status === "error" || status === "canceled") && (
        <p className="mt-2 flex items-center gap-1.5 text-faint text-xs">
          <Scissors className="size-3.5" />
          {t("conversation.cutOff")}
        </p>
      )}
    </div>
  );
}

function Thinking({ message: { id, content } }: MessageOf<"thinking">): ReactNode {
  const online = useOnline();
  const done = content.status === "done";
  const unfinished = t(online ? "conversation.thinking" : "conversation.thinkingCut");
  const glimpse = done ? "" : content.content.slice(-GLIMPSE_CHARS);

  const summary = (
    <>
      <Brain className="text-faint" />
      <span className="shrink-0">
        {done ? t("conversation.thought", { duration: formatDuration(content.duration) }) : unfinished}
      </span>
      {glimpse && <span className="truncate text-faint">{defuse(glimpse)}</span>}
    </>
  );

  return (
    <Fold id={id} summary={summary}>
      <div className="border-l-2 pl-3 text-muted text-sm">
        <Markdown text={content.content} streaming={!done} />
      </div>
    </Fold>
  );
}
