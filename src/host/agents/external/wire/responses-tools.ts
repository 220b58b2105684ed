import { hash } from "node:crypto";
import type { ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { wireId } from "./dialect.ts";
import { Fields, FunctionTool, parseArguments, type Transcript, toolCall } from "./transcript.ts";

const MAX_NAME_CHARS = 64;
const STRINGS = { type: "array", items: { type: "string" } };

const LOCAL_SHELL = {
  description: "Runs a program on the person's machine, and returns its output.",
  parameters: {
    type: "object",
    properties: {
      command: { ...STRINGS, description: 'The program and its arguments, such as ["bash", "-lc", "ls"].' },
      working_directory: { type: "string" },
      timeout_ms: { type: "number" },
    },
    required: ["command"],
  },
};

export const ResponsesTool = FunctionTool.extend({
  type: z.string(),
  name: z.string().nullish(),
  format: z.object({ definition: z.string().nullish() }).nullish(),
  execution: z.string().nullish(),
  get tools() {
    return z.array(ResponsesTool).nullish();
  },
});
type ResponsesTool = z.infer<typeof ResponsesTool>;

export const CallItem = z.object({
  type: z.enum(["function_call", "custom_tool_call", "local_shell_call", "tool_search_call"]),
  call_id: z.string(),
  name: z.string().nullish(),
  namespace: z.string().nullish(),
  arguments: z.union([z.string(), Fields]).nullish(),
  input: z.string().nullish(),
  action: Fields.nullish(),
});

/** A call as an item of a response. */
export type CallOutput = { type: string; id: string; arguments?: unknown; input?: string } & Record<string, unknown>;

/** The Responses API has several kinds of tool, and a route has only functions. This turns one into the other. */
export class ResponsesTools {
  readonly #transcript: Transcript;
  readonly #declared = new Map<string, { type: string; name: string; namespace?: string }>();

  constructor(transcript: Transcript) {
    this.#transcript = transcript;
  }

  declare(tools: ResponsesTool[], namespace?: string): void {
    for (const tool of tools) {
      const name = tool.name ?? tool.type;
      if (tool.type === "namespace") this.declare(tool.tools ?? [], name);

      const definition = asFunction(tool);
      if (!definition) continue;
      this.#declared.set(flatName(name, namespace), { type: tool.type, name, namespace });
      this.#transcript.addTool({ ...definition, name: flatName(name, namespace) });
    }
  }

  toCall({ type, call_id, name, namespace, ...item }: z.infer<typeof CallItem>): ToolCall {
    const flat = flatName(name ?? type.replace(/_call$/, ""), namespace);
    if (type === "custom_tool_call") return toolCall(call_id, flat, { input: item.input });

    const args = item.action ?? item.arguments;
    return toolCall(call_id, flat, typeof args === "string" ? parseArguments(args) : args);
  }

  toItem({ id: call_id, name: flat, arguments: args }: ToolCall): CallOutput {
    const { type, name, namespace } = this.#declared.get(flat) ?? { type: "function", name: flat };
    const call = { call_id, status: "completed" };

    if (type === "custom") {
      const input = typeof args.input === "string" ? args.input : JSON.stringify(args);
      return { type: "custom_tool_call", id: wireId("ctc_"), ...call, name, namespace, input };
    }
    if (type === "local_shell") {
      const action = { env: {}, ...args, type: "exec", command: toWords(args.command) };
      return { type: "local_shell_call", id: wireId("lsh_"), ...call, action };
    }
    if (type === "tool_search") {
      return { type: "tool_search_call", id: wireId("tsc_"), ...call, execution: "client", arguments: args };
    }
    return { type: "function_call", id: wireId("fc_"), ...call, name, namespace, arguments: JSON.stringify(args) };
  }
}

/** Nothing for a tool that the vendor would run itself, such as its web search. */
function asFunction(tool: ResponsesTool): Omit<z.infer<typeof FunctionTool>, "name"> | undefined {
  if (tool.type === "function" || (tool.type === "tool_search" && tool.execution === "client")) return tool;
  if (tool.type === "local_shell") return LOCAL_SHELL;
  if (tool.type !== "custom") return undefined;

  const grammar = tool.format?.definition ? ` It must follow this grammar:\n${tool.format.definition}` : "";
  const input = { type: "string", description: `The tool's whole input, as plain text.${grammar}` };
  return { description: tool.description, parameters: { type: "object", properties: { input }, required: ["input"] } };
}

function flatName(name: string, namespace: string | null | undefined): string {
  if (!namespace || namespace === "functions") return name;

  const joined = `${namespace.replace(/_+$/, "")}__${name}`.replace(/[^\w-]/g, "_");
  if (joined.length <= MAX_NAME_CHARS) return joined;
  return `${joined.slice(0, MAX_NAME_CHARS - 9)}_${hash("sha256", joined).slice(0, 8)}`;
}

/** Models often give a command line where a list is asked for, and the agent would drop such a call in silence. */
function toWords(command: unknown): string[] {
  return Array.isArray(command) ? command.map(String) : ["bash", "-c", String(command ?? "")];
}
