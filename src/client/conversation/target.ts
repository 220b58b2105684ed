import { useEffect } from "react";
import { useSearchParams } from "wouter";
import { create } from "zustand";
import type { Failure } from "../../protocol/failure.ts";
import type { MessageId } from "../../protocol/ids.ts";
import { unfold } from "../controls/fold.tsx";
import { failureOf } from "../state/connection/api.ts";
import { loadBackTo } from "../state/followed.ts";

interface Target {
  messageId: MessageId;
  /** `elsewhere`: not on the current branch. */
  state: "seeking" | "found" | "elsewhere";
  failure?: Failure;
}

/** The message that the reader is being taken to. */
export const useTarget = create<Target | null>(() => null);

export function forgetTarget(): void {
  useTarget.setState(null, true);
}

export async function goToMessage(messageId: MessageId): Promise<void> {
  const seeking: Target = { messageId, state: "seeking" };
  useTarget.setState(seeking, true);

  const result = await loadBackTo(messageId).then(
    (message): Target => ({ messageId, state: message ? "found" : "elsewhere" }),
    (error): Target => ({ ...seeking, failure: failureOf(error) }),
  );
  if (useTarget.getState() !== seeking) return;

  unfold(messageId);
  useTarget.setState(result, true);
}

/** Follows `?message=ID` and takes it off the address, so that the same link works again. */
export function useTargetFromAddress(): void {
  const [parameters, setParameters] = useSearchParams();
  const messageId = parameters.get("message");

  useEffect(() => {
    if (!messageId) return;
    void goToMessage(messageId as MessageId);
    setParameters({}, { replace: true });
  }, [messageId, setParameters]);

  useEffect(() => forgetTarget, []);
}
