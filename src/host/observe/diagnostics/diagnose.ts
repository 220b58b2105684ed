import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Event, EventOf } from "../../../protocol/events.ts";
import type { Failure, Layer, NewFailure } from "../../../protocol/failure.ts";
import type { Decision } from "../../../protocol/permission.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, textIn, type Unworded, worded } from "../../../protocol/phrases/say.ts";
import type { Log } from "../../base/log/log.ts";

/** For a failure that brings no hint of its own. */
const ACTIONS: Record<Layer, Text> = {
  usage: say("diagnostics.changeRequest"),
  config: say("diagnostics.mendSetting"),
  provider: say("models.tryOrPick"),
  agent: say("diagnostics.continueOrOtherAgent"),
  bridge: say("diagnostics.continueToRestart"),
  tool: say("diagnostics.agentWasTold"),
  extension: say("diagnostics.mendExtension"),
  skill: say("diagnostics.mendSkill"),
  policy: say("diagnostics.changeRule"),
  recovery: say("diagnostics.continue"),
  audit: say("diagnostics.lookAtChanges"),
  sandbox: say("diagnostics.trySandbox"),
  store: say("diagnostics.checkStore"),
  host: say("diagnostics.report"),
};

/** After these, something may be gone whatever the person does. */
const LASTING = new Set(["DATABASE_DAMAGED", "COPY_LOST", "REPLAY_DIFFERS", "REPLAY_FAILED", "CHANGES_UNRECORDED"]);

const DETAIL_CHARS = 600;

const NOBODY_ANSWERED = {
  code: "APPROVAL_LAPSED",
  why: say("diagnostics.nobodyAnswered"),
  hint: say("diagnostics.answerNextTime"),
};

/** The person's own no, and Stop, are no faults. */
const DENIALS: Partial<Record<Decision["by"], { code: string; why: Text; hint?: Text }>> = {
  rule: { code: "DENIED_BY_RULE", why: say("diagnostics.ruleDenies") },
  boundary: {
    code: "REFUSED",
    why: say("diagnostics.beyondRights"),
    hint: say("diagnostics.noModeAllows"),
  },
  unattended: {
    code: "NOBODY_TO_APPROVE",
    why: say("diagnostics.nobodyToApprove"),
    hint: say("diagnostics.useTerminal"),
  },
  timeout: NOBODY_ANSWERED,
  window_closed: NOBODY_ANSWERED,
};

export type Circumstances = Partial<
  Pick<
    Unworded<Diagnostic, "detail">,
    "at" | "severity" | "detail" | "conversationId" | "runId" | "messageId" | "toolCallId"
  >
>;

/** The one way to make a diagnostic. Its scope is the narrowest thing that the circumstances name. */
export function diagnose(given: NewFailure, circumstances: Circumstances = {}): Diagnostic {
  const { hint: _, ...failure } = given;
  const { at = Date.now(), severity = "error", ...place } = circumstances;
  return worded({
    ...failure,
    severity,
    scope: scopeOf(place),
    recoverable: !LASTING.has(failure.code),
    action: textIn(given, "hint") ?? ACTIONS[failure.layer],
    correlationId: place.runId ?? crypto.randomUUID(),
    at,
    ...place,
  });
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
      const hint = say("diagnostics.retried");
      return [diagnose({ layer: "provider", code, ...rest, hint }, { ...place, severity: "info" })];
    }

    case "run.ended": {
      if (!event.changes?.failure) return [];
      const message = say("diagnostics.unrecorded");
      const hint = say("diagnostics.reviewFolder");
      const failure = { layer: "audit", code: "CHANGES_UNRECORDED", message, hint } as const;
      return [diagnose(failure, { ...place, detail: textIn(event.changes.failure, "message") })];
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

  const hint = say("diagnostics.mendServer");
  return diagnose({ ...failure, hint }, { ...place, detail: textIn(failure, "hint") });
}

function diagnoseCall(event: EventOf<"call.settled">, place: Circumstances): Diagnostic[] {
  const { tool, state, decision, alert, output } = event;
  const detail = output.length > DETAIL_CHARS ? `…${output.slice(-DETAIL_CHARS).toWellFormed()}` : output;
  const denial = state === "denied" && decision && DENIALS[decision.by];
  const found: Diagnostic[] = [];

  if (state === "failed" && event.failure) {
    found.push(diagnose(event.failure, place));
  } else if (state === "failed") {
    const failure = { layer: "tool", code: "TOOL_FAILED", message: say("diagnostics.callFailed", { tool }) } as const;
    found.push(diagnose(failure, { ...place, severity: "warning", detail }));
  }
  if (denial) {
    const { code, why, hint } = denial;
    const message = say("diagnostics.callDenied", { tool, why });
    found.push(diagnose({ layer: "policy", code, message, hint }, { ...place, severity: "warning", detail }));
  }
  if (state === "indeterminate") {
    const message = say("diagnostics.callCutOff", { tool });
    const hint = say("diagnostics.checkAndResolve");
    found.push(diagnose({ layer: "recovery", code: "OUTCOME_UNKNOWN", message, hint }, place));
  }
  if (alert) {
    const message = say("diagnostics.protectedChanged", { tool });
    const hint = say("diagnostics.reviewProtected");
    const failure = { layer: "audit", code: "PROTECTED_FILES_CHANGED", message, hint } as const;
    found.push(diagnose(failure, { ...place, detail: alert.paths.join("\n") }));
  }
  return found;
}
