import { Brain, Scissors } from "lucide-react";
import { memo, type ReactNode } from "react";
import type { Message } from "../../protocol/messages.ts";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { FoldIfAskedAgain } from "../retries/broken-reply.tsx";
import { RewindFromMessage } from "../rewind/rewind-button.tsx";
import { useOnline } from "../state/host.ts";
import { formatDuration } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { Fold } from "./fold.tsx";
import { ToolRow } from "./tool-row.tsx";

const GLIMPSE_CHARS = 90;

type MessageOf<Type extends Message["type"]> = { message: Extract<Message, { type: Type }> };

export const MessageView = memo(function MessageView({ message }: { message: Message }): ReactNode {
  switch (message.type) {
    case "text":
      return message.position === "right" ? (
        <Request message={message} />
      ) : (
        <FoldIfAskedAgain message={message}>
          <Reply message={message} />
        </FoldIfAskedAgain>
      );
    case "thinking":
      return <Thinking message={message} />;
    case "tool_group":
      return message.content.map((call, index) => {
        const id = `${message.id}/${index}`;
        return <ToolRow key={id} id={id} call={call} />;
      });
    case "notice": {
      const { content, level, failure } = message.content;
      return (
        <div className="py-2">
          {failure ? (
            <FailureNotice failure={failure} level={level} />
          ) : (
            <Notice level={level}>{defuse(content)}</Notice>
          )}
        </div>
      );
    }
    default:
      return null;
  }
});

function Request({ message }: MessageOf<"text">): ReactNode {
  return (
    <div data-position="right" className="group flex items-center justify-end gap-1 pt-2 pb-4">
      <RewindFromMessage messageId={message.id} />
      <p className="max-h-[60dvh] max-w-[85%] overflow-y-auto whitespace-pre-wrap rounded-2xl rounded-br-md bg-accent-soft px-4 py-2.5 wrap-anywhere">
        {defuse(message.content.content)}
      </p>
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
