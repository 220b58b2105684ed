import type { AgentInfo } from "../../protocol/api.ts";
import type { ModelChoice } from "../../protocol/conversations.ts";
import { BelayError, type Failure } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { Ability } from "../../protocol/status.ts";
import type { AnsweredCard } from "../broker/authorizer.ts";
import type { RunBroker } from "../broker/broker.ts";
import type { RunHandle } from "../run/handle.ts";

export type AgentTask =
  | ({ kind: "message" } & Prompt)
  /** `answered` comes only to an agent whose approvals last. */
  /** `woken` tells the person and the model why a turn that had finished goes on. */
  | { kind: "continue"; answered?: AnsweredCard; woken?: { forPerson: Text; forModel: string } }
  | { kind: "compact"; instructions?: string }
  /** Of the branch that ended at `from`, a position in the agent's history. */
  | { kind: "summarise"; from: string };

/** All that the rest of the host knows about an agent. */
export interface AgentDriver {
  readonly info: AgentInfo;
  readonly history: AgentHistory;
  /** Finds `ROUTE/MODEL`, or the default. Throws if this agent cannot use it. */
  chooseModel(ref: string | undefined): Promise<ModelChoice>;
  open(id: ConversationId): AgentRuntime;
  /** Ends the agent's processes and waits for them. */
  close(): Promise<void>;
}

/** A function stands for agents that come and go with the configuration and PATH. It is asked often, and never throws. */
export type AgentSource = AgentDriver | (() => AgentDriver[]);

/** What the agent remembers of each conversation. It is changed between runs, in the host's transactions. */
export interface AgentHistory {
  /** After a run, makes it agree with the conversation: the person's message is in it, and every call has its result. */
  mend(id: ConversationId): void;
  /** Adds something that the agent should know, which the person does not see as a message. */
  tell(id: ConversationId, text: string): void;
  position(id: ConversationId): string | null;
  positionBefore(personsMessage: MessageId): string | null;
  moveTo(id: ConversationId, position: string | null): void;
}

/** An agent with one conversation open. */
export interface AgentRuntime {
  /** A runtime that is no longer usable is closed, and replaced by one of the next generation. */
  readonly usable: boolean;
  /**
   * Resolves when the agent has settled, with the failure that ended its work, if any. When the run is ended it
   * resolves soon, whatever the agent does. It rejects if the agent itself breaks.
   */
  run(run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined>;
  /** After this, nothing that the agent sends has any effect. */
  close(): void;
}

const ABILITY_WORDS: Record<Ability, Text> = {
  steer: say("agents.steer"),
  branch: say("agents.branch"),
  compact: say("agents.compact"),
  thinking: say("agents.thinking"),
};

export function requireAbility({ info }: AgentDriver, ability: Ability): void {
  if (info.abilities.includes(ability)) return;
  throw new BelayError({
    layer: "usage",
    code: "NOT_SUPPORTED",
    message: say("agents.cannot", { name: info.name, what: ABILITY_WORDS[ability] }),
  });
}

/** A person's message, as an agent gets it. The text names what is attached. */
interface Prompt {
  text: string;
  files: string[];
}

export function promptText({
  content,
  attachedFiles,
  attachedDirs,
}: Extract<Message, { type: "text" }>["content"]): string {
  const list = (heading: string, paths: string[] = []): string[] =>
    paths.length > 0 ? [`[${heading}]\n${paths.join("\n")}`] : [];
  return [content, ...list("Attached files", attachedFiles), ...list("Attached folders", attachedDirs)].join("\n\n");
}
