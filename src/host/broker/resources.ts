import type { Rule } from "../../protocol/config.ts";
import type { RunHandle } from "../run/handle.ts";
import type { Tool } from "../tools/tool.ts";

/** What a run has beyond Belay's own: it is gathered afresh as each run starts. */
export interface RunResources {
  tools: Tool[];
  /** Real paths of folders that can be read but not written, such as those of loaded skills. */
  readable: string[];
  /** Paragraphs for the agent's system prompt. */
  instructions: string[];
  /** Added to the person's rules. Only those that deny count. */
  rules: Rule[];
  /** Each may turn the person's message into another, as a prompt template does. */
  expanders: ((text: string) => string | Promise<string>)[];
  /** If set, every call that can change something is refused, with this as the cause. */
  blocked?: string;
}

/** Tells of what is broken with `run.warn`, and gives the rest. If it rejects, the run fails. */
export type ResourceSource = (run: RunHandle) => Promise<Partial<RunResources>>;

export function combineResources(parts: Partial<RunResources>[]): RunResources {
  return {
    tools: parts.flatMap(({ tools = [] }) => tools),
    readable: parts.flatMap(({ readable = [] }) => readable),
    instructions: parts.flatMap(({ instructions = [] }) => instructions),
    rules: parts.flatMap(({ rules = [] }) => rules).filter(({ decision }) => decision === "deny"),
    expanders: parts.flatMap(({ expanders = [] }) => expanders),
    blocked: parts.find(({ blocked }) => blocked)?.blocked,
  };
}

export async function expand({ expanders }: RunResources, text: string): Promise<string> {
  for (const expander of expanders) {
    const expanded = await expander(text);
    if (expanded !== text) return expanded;
  }
  return text;
}
