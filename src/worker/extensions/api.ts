import type { ExtensionAPI, ProviderConfig, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../protocol/failure.ts";
import type { ExtensionSpec, Loaded } from "../../protocol/pipe/extensions.ts";
import { exec } from "./exec.ts";
import type { Link } from "./link.ts";

/** The host does these things itself, with no worker involved. */
const NEVER_CALLED = new Set([
  ...["before_provider_request", "before_provider_headers", "after_provider_response"],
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
  found: Pick<Loaded, "routes" | "warnings">;
  /** Has the broker clear a call of its tool, and then runs it. */
  throughBroker(tool: ToolDefinition): ToolDefinition["execute"];
  onChange(): void;
}

/** Pi's API as an extension gets it: its code is timed, and what would reach past the worker goes to the host. */
export function mediate(pi: ExtensionAPI, { link, spec, found, throughBroker, onChange }: Mediation): ExtensionAPI {
  function warn(text: string): void {
    if (!found.warnings.includes(text)) found.warnings.push(text);
    onChange();
  }

  function on(event: string, handler: Handler): () => void {
    if (NEVER_CALLED.has(event)) {
      warn(`Its ${event} hook is never called in Belay.`);
      return () => {};
    }

    const unsubscribe = (pi.on as (event: string, handler: Handler) => () => void)(event, async (...args) => {
      try {
        return await link.timed(spec, `${event} hook`, () => handler(...args));
      } catch (error) {
        // Pi blocks a call whose hook throws, and tells the model why. It passes over any other hook that does.
        if (event === "tool_call")
          throw new Error(`The extension "${spec.name}" failed, so the call was not run: ${messageOf(error)}`);
        link.fault(`failed in its ${event} hook: ${messageOf(error)}`, spec.name);
        return event === "tool_result" && spec.critical ? WITHHELD : undefined;
      }
    });
    onChange();
    return unsubscribe;
  }

  function registerProvider(name: string | { id: string }, config?: ProviderConfig): void {
    if (typeof name !== "string" || !config || config.streamSimple || config.oauth) {
      const id = typeof name === "string" ? name : name.id;
      warn(
        `Its route "${id}" brings its own streaming or sign-in, which cannot run: only Belay's host calls providers.`,
      );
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
      const timed: ToolDefinition["execute"] = (...args) =>
        link.timed(spec, `tool ${tool.name}`, () => tool.execute(...args));
      pi.registerTool({ ...tool, execute: throughBroker({ ...tool, execute: timed }) });
      onChange();
    },

    registerCommand(name, options) {
      const handler: typeof options.handler = (...args) =>
        link
          .timed(spec, `command /${name}`, () => options.handler(...args))
          .catch((error) => link.fault(`failed in its command /${name}: ${messageOf(error)}`, spec.name));
      pi.registerCommand(name, { ...options, handler });
      onChange();
    },

    registerProvider,
    unregisterProvider(name) {
      found.routes = found.routes.filter((route) => route.name !== name);
      onChange();
    },
    registerVirtualModel: ({ id }) => warn(`Its virtual model "${id}" is not offered: Belay's host chooses models.`),
    registerMcpServer: (name) => warn(`Its MCP server "${name}" is not started. Add it to mcpServers in config.json.`),
  };
}
