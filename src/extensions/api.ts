import type {
  ExecOptions,
  ExecResult,
  ExtensionAPI,
  ProviderConfig,
  ToolDefinition,
} from "@earendil-works/pi-coding-agent";
import { messageOf } from "../protocol/failure.ts";
import { say } from "../protocol/phrases/say.ts";
import type { ExtensionSpec, Loaded, Unsupported } from "../protocol/pipe/extensions.ts";
import { quoteWords } from "../protocol/shell-words.ts";
import type { Link } from "./link.ts";

/** The host does these things itself, and tells no extension. */
const NEVER_CALLED = new Set([
  ...["before_provider_request", "before_provider_headers", "after_provider_response", "provider_stream_event"],
  ...["user_bash", "project_trust", "resources_discover", "session_before_switch", "session_before_fork"],
]);

const WITHHELD = {
  content: [{ type: "text", text: "The result is withheld: a critical extension failed to check it." }],
  details: {},
};

type Handler = (...args: unknown[]) => unknown;

export interface Mediation {
  link: Link;
  spec: ExtensionSpec;
  /** Filled as the extension registers things that Pi is not told of. */
  found: Pick<Loaded, "routes" | "unsupported">;
  onChange(): void;
}

/** Pi's API as an extension gets it: its code is timed, and what would reach past this process goes to the host. */
export function mediate(pi: ExtensionAPI, { link, spec, found, onChange }: Mediation): ExtensionAPI {
  function warn(kind: Unsupported["kind"], name: string): void {
    const isKnown = found.unsupported.some((other) => other.kind === kind && other.name === String(name));
    if (!isKnown) found.unsupported.push({ kind, name: String(name) });
    onChange();
  }

  function on(event: string, handler: Handler): () => void {
    if (NEVER_CALLED.has(event)) {
      warn("hook", event);
      return () => {};
    }

    const unsubscribe = (pi.on as (event: string, handler: Handler) => () => void)(event, async (...args) => {
      try {
        return await link.timed(spec, `${event} hook`, () => handler(...args));
      } catch (error) {
        // Pi blocks a call whose hook throws, and tells the model why. It passes over any other hook that does.
        if (event === "tool_call")
          throw new Error(`The extension "${spec.name}" failed, so the call was not run: ${messageOf(error)}`);
        link.fault(say("extensions.failedInHook", { name: spec.name, event, cause: messageOf(error) }));
        return event === "tool_result" && spec.critical ? WITHHELD : undefined;
      }
    });
    onChange();
    return unsubscribe;
  }

  function registerProvider(name: string | { id: string }, config?: ProviderConfig): void {
    if (typeof name !== "string" || !config || config.streamSimple || config.oauth) {
      warn("route", typeof name === "string" ? name : name.id);
      return;
    }
    found.routes.push({ name, config: { ...config } });
    onChange();
  }

  return {
    ...pi,
    on: on as ExtensionAPI["on"],
    exec: (command, args, options) => exec(link, command, args, options),

    registerTool(definition) {
      const tool = definition as unknown as ToolDefinition;
      // One tool can call another. That call goes to the broker too, and comes back cleared.
      const execute: ToolDefinition["execute"] = (callId, args, ...rest) =>
        link.isCleared(callId)
          ? link.timed(spec, `tool ${tool.name}`, () => tool.execute(callId, args, ...rest))
          : link.call(callId, tool.name, args);
      pi.registerTool({ ...tool, execute });
      onChange();
    },

    registerCommand(name, options) {
      const handler: typeof options.handler = (...args) =>
        link
          .timed(spec, `command /${name}`, () => options.handler(...args))
          .catch((error) =>
            link.fault(
              say("extensions.failedInCommand", { name: spec.name, command: String(name), cause: messageOf(error) }),
            ),
          );
      pi.registerCommand(name, { ...options, handler });
      onChange();
    },

    registerProvider,
    unregisterProvider(name) {
      found.routes = found.routes.filter((route) => route.name !== name);
      onChange();
    },
    registerVirtualModel: ({ id }) => warn("model", id),
    registerMcpServer: (name) => warn("server", name),
  };
}

/** A shell's code for a command that could not be run. */
const NOT_RUN = 126;

/** `pi.exec`, as a call of the host's `bash`. That has one stream of output, which is also `stderr` after a failure. */
async function exec(link: Link, command: string, args: string[] = [], options: ExecOptions = {}): Promise<ExecResult> {
  options.signal?.throwIfAborted();
  const line = quoteWords([command, ...args]);
  const bash = {
    command: options.cwd ? `cd ${quoteWords([options.cwd])} && ${line}` : line,
    timeout: options.timeout ? options.timeout / 1000 : undefined,
  };

  const { result, printed } = await link.host.request("call", {
    id: crypto.randomUUID(),
    name: "bash",
    args: bash,
  });
  if (!result.isError) return { stdout: printed, stderr: "", code: 0, killed: false, truncated: false };

  const told = result.content.map((block) => (block.type === "text" ? block.text : "")).join("");
  const code = Array.from(told.matchAll(/^\[Exit code (\d+)\]$/gm)).at(-1)?.[1];
  const killed = code === undefined && /^\[The command (timed out|was stopped)/m.test(told);
  return { stdout: printed, stderr: code ? printed : told, code: Number(code ?? NOT_RUN), killed, truncated: false };
}
