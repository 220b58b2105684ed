import { Check, Eye } from "lucide-react";
import { memo, type ReactNode } from "react";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { ToolCall } from "../../../protocol/messages.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { CopyButton } from "../../controls/copy-button.tsx";
import { Fold } from "../../controls/fold.tsx";
import { useOnline } from "../../state/host.ts";
import { openFile } from "../../state/open-file.ts";
import { nameOwnFolder, shortPath } from "../../state/short-path.ts";
import { formatDuration } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { plainOutput, Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { hasBody, PreviewBody, placeOf } from "../approvals/preview.tsx";
import { toolLook } from "../approvals/tools.ts";
import { DiffSize } from "../diff/diff.tsx";
import { ProtectedAlert } from "../effects/protected-alert.tsx";
import { Thumbnail } from "../file-tags.tsx";
import { TaskLine } from "../team-member.tsx";
import { describeDecision, describeFinding, describePhase, type Phase, phaseOf } from "./call-wording.ts";
import { Output } from "./output.tsx";
import { Sources } from "./sources.tsx";

const NOTABLE_MS = 1000;
const GLIMPSE_LINES = 4;
const FILE_TOOLS = ["read", "write", "edit"];

const TONES: Partial<Record<Phase, string>> = {
  asking: "text-warning",
  indeterminate: "text-warning",
  failed: "text-danger",
};

interface RowProps {
  id: string;
  /** Given where the pictures of the call are to show. */
  conversationId?: ConversationId;
  call: ToolCall;
  /** The command is the person's own, and stands just above. */
  typed?: boolean;
}

export const ToolRow = memo(function ToolRow({ id, conversationId, call, typed }: RowProps): ReactNode {
  const word = useWords();
  const { Icon, verb } = toolLook(call.name);
  const phase = phaseOf(call, useOnline());
  const label = describePhase(phase, call);
  const durationMs = call.startedAt && call.endedAt ? call.endedAt - call.startedAt : 0;
  const isReport = call.preview?.kind === "task" && call.preview.reportOf !== undefined;
  const marked = phase === "completed" || phase === "running";

  const summary = (
    <>
      <Icon className="text-faint" />
      <span className="max-w-1/2 shrink-0 truncate font-medium">{isReport ? t("team.report") : verb}</span>
      <span className="min-w-0 flex-1 truncate font-mono text-code">
        {call.description ? (
          <Visible text={nameOwnFolder(word(call, "description"))} />
        ) : (
          phase === "failed" && <span className="font-sans text-faint">{t("conversation.badCall")}</span>
        )}
      </span>
      {call.preview?.kind === "diff" && (!call.state || phase === "completed") && (
        <DiffSize patch={call.preview.patch} />
      )}
      {durationMs >= NOTABLE_MS && <span className="shrink-0 text-faint text-xs">{formatDuration(durationMs)}</span>}
      {phase === "completed" && <Check className="size-3.5 text-accent" />}
      {phase === "running" && <Spinner />}
      <span className={marked ? "sr-only" : `shrink-0 text-xs ${TONES[phase] ?? "text-faint"}`}>{label}</span>
    </>
  );

  return (
    <>
      <Fold
        id={id}
        summary={summary}
        startsOpen={typed}
        glimpse={phase === "running" && <LastLines text={call.resultDisplay} />}
      >
        <Details call={call} label={label} typed={typed} />
      </Fold>
      {call.subagentId && <TaskLine subagentId={call.subagentId} />}
      {call.sources && <Sources sources={call.sources} />}
      {call.decision?.replies?.some(Boolean) && (
        <p className="mb-1.5 ml-1.75 whitespace-pre-wrap border-l pl-4 text-muted text-sm wrap-anywhere">
          <Visible text={call.decision.replies.filter(Boolean).join("\n")} />
        </p>
      )}
      {conversationId && call.pictures && (
        <div className="mb-2 ml-6 flex flex-wrap gap-2">
          {call.pictures.map((path) => (
            <Thumbnail key={path} conversationId={conversationId} path={path} large />
          ))}
        </div>
      )}
      {call.alert && call.operationId && <ProtectedAlert alert={call.alert} operationId={call.operationId} />}
    </>
  );
});

function LastLines({ text }: { text: string }): ReactNode {
  if (!text.trim()) return null;

  return (
    <pre className="mb-1 ml-1.75 truncate whitespace-pre border-l pl-4 font-mono text-code text-faint">
      {plainOutput(text).trimEnd().split("\n").slice(-GLIMPSE_LINES).join("\n")}
    </pre>
  );
}

function Details({ call, label, typed }: Pick<RowProps, "call" | "typed"> & { label: string }): ReactNode {
  const word = useWords();
  const { preview, resultDisplay, decision, outputFile, state } = call;
  const diffSaysAll = preview?.kind === "diff" && state === "completed";
  const file = state === "completed" && FILE_TOOLS.includes(call.name) ? call.target : outputFile;
  const facts = [
    preview && placeOf(preview),
    decision && describeDecision(decision, word),
    describeFinding(call),
    outputFile && t("conversation.outputFile", { path: shortPath(outputFile) }),
  ].filter(Boolean);

  return (
    <div className="divide-y overflow-hidden rounded-xl border bg-surface">
      {!typed && hasBody(preview) && (
        <div className="max-h-96 overflow-y-auto">
          <PreviewBody preview={preview} />
        </div>
      )}
      {resultDisplay && !diffSaysAll && <Output text={resultDisplay} live={!state} />}
      {!resultDisplay && <p className="px-3 py-2 text-faint text-xs">{state ? t("conversation.noOutput") : label}</p>}
      {(facts.length > 0 || file) && (
        <div className="flex items-center pr-1">
          <p className="flex-1 px-3 py-1.5 text-faint text-xs wrap-anywhere">
            <Visible text={facts.join(" · ")} />
          </p>
          {file && (
            <Button tone="quiet" shape="chip" className="shrink-0" onClick={() => openFile(file)}>
              <Eye className="size-3.5" />
              {t("conversation.openFile")}
            </Button>
          )}
          {resultDisplay && !diffSaysAll && (
            <CopyButton text={plainOutput(resultDisplay)} label={t("conversation.copyOutput")} />
          )}
        </div>
      )}
    </div>
  );
}
