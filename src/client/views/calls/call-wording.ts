import type { FinalState } from "../../../protocol/effects.ts";
import type { ToolCall } from "../../../protocol/messages.ts";
import type { Decision, Lapse, Mode } from "../../../protocol/permission.ts";
import { nameOwnFolder } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import type { Word } from "../../text/words.ts";

export type Phase = FinalState | "lapsed" | "asking" | "queued" | "running" | "unknown";

const MODES: Record<Mode, true> = { default: true, auto_edit: true, yolo: true, auto: true, plan: true };
const LAPSES: Record<Lapse, true> = { unattended: true, timeout: true, window_closed: true, stop: true, restart: true };

/** A call that started a job goes by how that has ended. */
export function phaseOf({ state, status, startedAt, decision, jobEnd }: ToolCall, online: boolean): Phase {
  if (decision && isLapse(decision.by)) return "lapsed";
  if (state === "completed" && jobEnd && jobEnd.exitCode !== 0) return jobEnd.exitCode ? "failed" : "canceled";
  if (state) return state;
  if (!online) return "unknown";
  if (status === "Confirming") return "asking";
  return startedAt ? "running" : "queued";
}

export function describePhase(phase: Phase, { state, jobEnd, preview, resolvedByPerson }: ToolCall): string {
  if (phase === "canceled" && resolvedByPerson) return t("effects.happenedPartly");
  if (phase === "asking" && preview?.kind === "questions") return t("approval.question.waiting");
  if (state !== "completed" || !jobEnd) return t(`conversation.call.${phase}`);

  const { status, exitCode } = jobEnd;
  return exitCode === undefined ? t(`panel.jobs.status.${status}`) : t("panel.jobs.exitCode", { exitCode });
}

export function describeDecision(decision: Decision, word: Word): string {
  const { allowed, by } = decision;
  const mode = by === "mode" && isMode(decision.detail) && decision.detail;
  const detail = mode ? t(`composer.mode.${mode}.name`) : word(decision, "detail");
  if (isLapse(by)) return t(`conversation.lapse.${by}`);

  const who = t(`conversation.decider.${by}`);
  const sentence = t(allowed ? "conversation.allowedBy" : "conversation.deniedBy", { who });
  return detail ? t("common.withNote", { text: sentence, note: nameOwnFolder(detail) }) : sentence;
}

export function describeFinding({ resolvedByPerson, personsNote }: ToolCall): string | undefined {
  if (!resolvedByPerson) return undefined;
  const text = t("effects.byPerson");
  return personsNote ? t("common.withNote", { text, note: personsNote }) : text;
}

function isMode(name: string | undefined): name is Mode {
  return name !== undefined && Object.hasOwn(MODES, name);
}

/** Nobody refused: the approval ended with no answer. */
function isLapse(by: Decision["by"]): by is Lapse {
  return by in LAPSES;
}
