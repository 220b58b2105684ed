import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Event, EventOf } from "../../../protocol/events.ts";
import type { Failure, Layer } from "../../../protocol/failure.ts";
import type { Decision } from "../../../protocol/permission.ts";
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

const DETAIL_CHARS = 600;

const NOBODY_ANSWERED = {
  code: "APPROVAL_LAPSED",
  why: "nobody answered in time",
  hint: "Continue, and answer when it asks again. Settings has the time limits.",
};

/** The person's own no, and Stop, are no faults. */
const DENIALS: Partial<Record<Decision["by"], { code: string; why: string; hint?: string }>> = {
  rule: { code: "DENIED_BY_RULE", why: "a rule denies it" },
  boundary: {
    code: "REFUSED",
    why: "it is beyond what this conversation may do",
    hint: "No mode allows it. The call's output gives the reason.",
  },
  unattended: {
    code: "NOBODY_TO_APPROVE",
    why: "nobody could approve it",
    hint: "Run Belay in a terminal, or allow the call with --mode or a rule.",
  },
  timeout: NOBODY_ANSWERED,
  window_closed: NOBODY_ANSWERED,
};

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

/** What an event shows to have gone wrong. `Inspection.troubles` picks the stored events for this, and must agree. */
export function diagnoseEvent(event: Event): Diagnostic[] {
  const { at, conversationId, runId } = event;
  const place = { at, conversationId, runId };

  switch (event.type) {
    case "error":
      return [diagnose(event.failure, place)];

    case "message.added": {
      // A notice of an error only repeats the `error` event.
      const notice = event.body.type === "notice" ? event.body.content : undefined;
      if (!notice?.failure || notice.level !== "warning") return [];
      return [diagnoseWarning(notice.failure, { ...place, severity: "warning", messageId: event.messageId })];
    }

    case "llm/retry": {
      const { class: code, ...rest } = event.failure;
      const hint = "Nothing: Belay asked again by itself. If it is frequent, add another account or a fallback model.";
      return [diagnose({ layer: "provider", code, ...rest, hint }, { ...place, severity: "info" })];
    }

    case "run.ended": {
      if (!event.changes?.failure) return [];
      const message = "What this turn changed in files could not be recorded.";
      const hint = "Review the folder yourself: a rewind may miss some of it.";
      const failure = { layer: "audit", code: "CHANGES_UNRECORDED", message, hint } as const;
      return [diagnose(failure, { ...place, detail: event.changes.failure.message })];
    }

    case "call.settled":
      return diagnoseCall(event, { ...place, messageId: event.messageId, toolCallId: event.toolCallId });

    default:
      return [];
  }
}

/** An MCP server's warning has the server's own complaint where others have advice. */
function diagnoseWarning(failure: Failure, place: Circumstances): Diagnostic {
  if (failure.code !== "MCP_UNAVAILABLE") return diagnose(failure, place);

  const hint = "Mend the server, sign in to it or switch it off, in Settings.";
  return diagnose({ ...failure, hint }, { ...place, detail: failure.hint });
}

function diagnoseCall(event: EventOf<"call.settled">, place: Circumstances): Diagnostic[] {
  const { tool, state, decision, alert, output } = event;
  const detail = output.length > DETAIL_CHARS ? `…${output.slice(-DETAIL_CHARS).toWellFormed()}` : output;
  const denial = state === "denied" && decision && DENIALS[decision.by];
  const found: Diagnostic[] = [];

  if (state === "failed" && event.failure) {
    found.push(diagnose(event.failure, place));
  } else if (state === "failed") {
    const failure = { layer: "tool", code: "TOOL_FAILED", message: `A call of ${tool} failed.` } as const;
    found.push(diagnose(failure, { ...place, severity: "warning", detail }));
  }
  if (denial) {
    const { code, why, hint } = denial;
    const message = `A call of ${tool} did not run, because ${why}.`;
    found.push(diagnose({ layer: "policy", code, message, hint }, { ...place, severity: "warning", detail }));
  }
  if (state === "indeterminate") {
    const message = `A call of ${tool} was cut off, and nobody can tell whether it took effect.`;
    const hint = 'Check, then say so in the conversation or with "belay effects resolve".';
    found.push(diagnose({ layer: "recovery", code: "OUTCOME_UNKNOWN", message, hint }, place));
  }
  if (alert) {
    const message = `A call of ${tool} changed files that can run code later, outside the sandbox.`;
    const hint = "Review them before you use git there. The call's card can restore them.";
    const failure = { layer: "audit", code: "PROTECTED_FILES_CHANGED", message, hint } as const;
    found.push(diagnose(failure, { ...place, detail: alert.paths.join("\n") }));
  }
  return found;
}
