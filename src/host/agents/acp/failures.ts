import { type AuthMethod, RequestError, type StopReason } from "@agentclientprotocol/sdk";
import type { Failure } from "../../../protocol/failure.ts";
import type { AcpAgent } from "./agents.ts";

const DETAIL_SHOWN_CHARS = 1000;

export const STOP_NOTICES: Partial<Record<StopReason, string>> = {
  max_tokens: "The reply was cut off at the model's output limit.",
  max_turn_requests: "The agent stopped at its own limit of steps for one turn.",
  refusal: "The agent's model refused to go on.",
  cancelled: "The agent ended the turn by itself before it had finished.",
};

export function needsSignIn(error: unknown): boolean {
  return error instanceof RequestError && error.code === RequestError.authRequired().code;
}

export function signInFailure({ id, name, signIn, state }: AcpAgent, methods: AuthMethod[]): Failure {
  const ways = methods.map((method) => method.description || method.name).join("; ");
  const steps = [
    signIn ? `Run "${signIn}" in a terminal and sign in.` : "Sign in with its own program, in a terminal.",
    !signIn && ways && `It offers: ${ways}.`,
    state.length === 0 && `Name the folder that holds its sign-in under agents.${id}.state in config.json.`,
    "Then continue.",
  ];
  const hint = steps.filter(Boolean).join(" ");
  return { layer: "agent", code: "AGENT_SIGN_IN", message: `${name} needs you to sign in.`, hint };
}

export function describeRefusal({ message, data }: RequestError): string {
  return data ? `${message} ${JSON.stringify(data).slice(0, DETAIL_SHOWN_CHARS)}` : message;
}
