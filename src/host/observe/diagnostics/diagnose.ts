import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Failure, Layer } from "../../../protocol/failure.ts";
import type { Log } from "../../base/log/log.ts";

/** For a failure that brings no hint of its own. */
const ACTIONS: Record<Layer, string> = {
  usage: "Change the request, then try again.",
  config: 'Mend the setting. "belay doctor" checks all of them.',
  provider: "Try again, or pick another model.",
  agent: "Continue, or send a message. If it happens again, try another agent.",
  bridge: "Continue, or send a message: the agent is started again.",
  tool: "The agent was told, and can try another way. If it keeps failing, read the call's output.",
  extension: "Mend the extension, or switch it off in Settings.",
  skill: 'Mend the skill, or switch it off in Settings. "belay skills check DIR" names each line.',
  policy: "If the call should run, change the rule or the mode in Settings.",
  recovery: "Continue: nothing that ran is repeated.",
  audit: "Look at what changed before you go on.",
  sandbox: '"belay doctor" tries the sandbox, and says what it lacks.',
  store: '"belay doctor" checks the database and its disk.',
  host: 'Try again. If it happens again, report it with the file from "belay doctor --bundle".',
};

/** After these, something may be gone whatever the person does. */
const LASTING = new Set(["DATABASE_DAMAGED", "COPY_LOST", "REPLAY_DIFFERS", "REPLAY_FAILED", "CHANGES_UNRECORDED"]);

export type Circumstances = Partial<
  Pick<Diagnostic, "at" | "severity" | "detail" | "conversationId" | "runId" | "messageId" | "toolCallId">
>;

/** The one way to make a diagnostic. Its scope is the narrowest thing that the circumstances name. */
export function diagnose({ hint, ...failure }: Failure, circumstances: Circumstances = {}): Diagnostic {
  const { at = Date.now(), severity = "error", ...place } = circumstances;
  return {
    ...failure,
    severity,
    scope: scopeOf(place),
    recoverable: !LASTING.has(failure.code),
    action: hint ?? ACTIONS[failure.layer],
    correlationId: place.runId ?? crypto.randomUUID(),
    at,
    ...place,
  };
}

/** Ids and codes only: a message may quote a provider, an extension or a tool. */
export function logDiagnostic(log: Log, diagnostic: Diagnostic): void {
  const { correlationId, layer, code, severity, conversationId, runId, toolCallId } = diagnostic;
  log.warn({ event: "diagnostic", correlationId, layer, code, severity, conversationId, runId, toolCallId });
}

function scopeOf({ toolCallId, runId, conversationId }: Circumstances): Diagnostic["scope"] {
  if (toolCallId !== undefined) return "call";
  if (runId) return "run";
  return conversationId ? "conversation" : "app";
}
