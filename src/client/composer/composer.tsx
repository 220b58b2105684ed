import { ArrowUp, CornerDownRight, Ellipsis, Square, SquareTerminal } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useRef } from "react";
import type { Conversation, OutgoingMessage, ShellCommand } from "../../protocol/conversations.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { failureOf } from "../state/connection/api.ts";
import { protocol } from "../state/connection/protocol.ts";
import { useFailure } from "../state/requests.ts";
import { HOME, readUnsent, useUnsent, type Written } from "../state/unsent.ts";
import { language, t } from "../text/translate.ts";
import { useExtensionCommands, useMcpPrompts, usePickedFolder, useSkillCommands } from "./addon-commands.ts";
import { AttachMenu } from "./attach-menu.tsx";
import { Attachments, Refusals } from "./attachments.tsx";
import { ChoiceControls, type Choices } from "./choices.tsx";
import { listCommands } from "./commands.ts";
import { useDropping } from "./dropping.ts";
import { type Intent, readIntent } from "./intent.ts";
import { MessageField } from "./message-field.tsx";
import { recoverUnsent, sendUnsent } from "./outbox.ts";
import type { FindFiles } from "./suggestions.ts";
import { TrustPrompt } from "./trust/trust-prompt.tsx";
import { dismissRefusals, refuse, useUploading } from "./uploads.ts";

/** By place: the last text that this window sent. */
const lastSent = new Map<string, string>();

interface ComposerProps {
  /** Undefined on the home page. */
  conversation?: Conversation;
  choices: Choices;
  placeholder: string;
  /** Takes the top of the box. The text field stays mounted and keeps the focus, so typing can never answer it. */
  request?: ReactNode;
  findFiles?: FindFiles;
  /** The person's last message, for when this window has sent none. */
  recall?(): string | undefined;
  onSend(message: OutgoingMessage, sent: Written): Promise<unknown>;
  onShell(command: ShellCommand, sent: Written): Promise<unknown>;
  /** Given while a run is going. */
  onStop?(): void;
}

export function Composer(props: ComposerProps): ReactNode {
  const { conversation, choices, placeholder, request, findFiles, recall, onSend, onShell, onStop } = props;
  const place = conversation?.id ?? HOME;
  const field = useRef<HTMLTextAreaElement>(null);
  const box = useRef<HTMLDivElement>(null);

  const { text, files, folders, leaving } = useUnsent(place);
  const uploading = useUploading(place).pending.length > 0;
  const dropping = useDropping(place);
  const [failure, setFailure] = useFailure();
  useEffect(() => recoverUnsent(place), [place]);
  const folder = usePickedFolder(conversation);
  const skills = useSkillCommands(conversation);
  const extensions = useExtensionCommands(choices.agent.id, conversation);
  const prompts = useMcpPrompts(choices.agent.id === "builtin" && text.startsWith("/"), folder);
  const commands = useMemo(
    () => [...listCommands(choices, conversation), ...skills, ...extensions, ...prompts],
    [choices, conversation, skills, extensions, prompts],
  );

  const running = onStop !== undefined;
  const canSteer = running && choices.agent.abilities.includes("steer");
  const tooLong = text.length > protocol.maxMessageChars;
  const shown = readIntent(commands, text);
  const isShell = shown.kind === "shell" || text === "!";

  function isReady({ kind }: Intent): boolean {
    if (kind === "message") return !tooLong && !uploading;
    if (kind === "shell") return !tooLong && !uploading && !running;
    return kind !== "nothing";
  }

  function submit(steer: boolean): void {
    // A picked suggestion changes the text and submits it in one go.
    const intent = readIntent(commands, readUnsent(place).text);
    if (!isReady(intent)) return;

    if (intent.kind === "no_option") {
      refuse(place, t("composer.command.noChoice", { name: intent.name }));
      return;
    }

    async function send(sent: Written): Promise<void> {
      const { id, text, folders } = sent;
      const files = sent.files.map(({ path }) => path);
      if (intent.kind === "message")
        await onSend({ id, text, files, folders, steer: (steer && canSteer) || undefined }, sent);
      if (intent.kind === "shell") await onShell({ id, command: intent.command }, sent);
      if (intent.kind === "command") await intent.run();
      else lastSent.set(place, text);
    }

    setFailure(undefined);
    dismissRefusals(place);
    sendUnsent(place, intent.kind === "message", send).catch((error) => setFailure(failureOf(error)));
  }

  return (
    <div className="flex min-h-0 flex-col gap-2">
      {folder && <TrustPrompt folder={folder} revision={`${conversation?.state.turn} ${running}`} />}
      <FailureNotice failure={failure} />
      <Refusals place={place} />
      {tooLong && (
        <Notice level="warning">
          {t("composer.tooLong", { limit: protocol.maxMessageChars.toLocaleString(language) })}
        </Notice>
      )}

      <div
        ref={box}
        className={`relative flex min-h-0 flex-col overflow-hidden rounded-2xl border bg-surface shadow-card transition-colors ${request ? "border-warning-line" : "border-line-strong has-[textarea:focus]:border-accent/60"}`}
      >
        {request}
        <Attachments place={place} files={files} folders={folders} />
        <MessageField
          field={field}
          box={box}
          place={place}
          text={text}
          placeholder={placeholder}
          className={`${conversation ? "" : "min-h-24"} ${request ? "max-h-16" : "max-h-[35dvh]"} ${isShell ? "font-mono" : ""}`}
          commands={commands}
          findFiles={findFiles}
          recall={() => lastSent.get(place) ?? recall?.()}
          onSubmit={submit}
        />

        {isShell && <Hint text={t(running ? "composer.shellBusy" : "composer.shellHint")} />}
        {shown.kind === "message" && uploading && <Hint text={t("composer.attach.waiting")} />}
        {shown.kind === "message" && !uploading && canSteer && !request && (
          <Hint text={t("composer.steerHint")}>
            <Button shape="chip" className="shrink-0" title={t("composer.steerKeys")} onClick={() => submit(true)}>
              <CornerDownRight />
              {t("composer.steer")}
            </Button>
          </Hint>
        )}

        <div className="@container flex shrink-0 items-center gap-1.5 px-2 pt-1 pb-2">
          <div className="flex min-w-0 flex-1 items-center">
            <AttachMenu place={place} empty={text === ""} field={field} />
            <ChoiceControls choices={choices} />
          </div>
          {onStop && (
            <IconButton label={t("composer.stop")} tone="plain" onClick={onStop}>
              <Square className="size-3 fill-current" />
            </IconButton>
          )}
          <IconButton
            label={t(
              isShell || shown.kind === "command" ? "composer.run" : running ? "composer.queue" : "composer.send",
            )}
            tone="primary"
            data-testid={`${choices.agent.id}-send-btn`}
            disabled={!isReady(shown)}
            onClick={() => submit(false)}
          >
            {leaving?.length && text === "" ? <Ellipsis /> : isShell ? <SquareTerminal /> : <ArrowUp />}
          </IconButton>
        </div>

        {dropping && (
          <p className="absolute inset-0 flex items-center justify-center rounded-2xl border-2 border-accent border-dashed bg-accent-soft font-medium text-accent">
            {t("composer.attach.drop")}
          </p>
        )}
      </div>
    </div>
  );
}

function Hint({ text, children }: { text: string; children?: ReactNode }): ReactNode {
  return (
    <div className="flex shrink-0 items-center gap-3 py-1 pr-2 pl-4">
      <p className="flex-1 text-faint text-xs">{text}</p>
      {children}
    </div>
  );
}
