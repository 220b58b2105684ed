import type { Diagnostic } from "../../../protocol/diagnostics.ts";
import type { Event, EventOf } from "../../../protocol/events.ts";
import type { Failure } from "../../../protocol/failure.ts";
import type { Decision } from "../../../protocol/permission.ts";
import { type Circumstances, diagnose } from "./diagnose.ts";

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
