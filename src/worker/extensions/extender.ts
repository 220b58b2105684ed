import { initTheme, type ToolDefinition } from "@earendil-works/pi-coding-agent";
import { messageOf } from "../../protocol/failure.ts";
import type { Executed } from "../../protocol/pipe/extensions.ts";
import type { Relay } from "../relay.ts";
import type { Extend } from "../serve.ts";
import { extendConduct } from "./conduct.ts";
import { Link } from "./link.ts";
import { Registry } from "./registry.ts";

type Result = Awaited<ReturnType<ToolDefinition["execute"]>>;

/** Gives a worker the extensions of its one conversation. */
export const extend: Extend = (host) => {
  const link = new Link(host);
  const registry = new Registry(link, throughBroker);
  /** The calls that the broker has before it. */
  const submitted = new Map<string, () => Promise<Result>>();
  let relay: Relay | undefined;

  // Extensions colour their text with the theme, whether or not anything shows it.
  initTheme("dark");
  process.on("uncaughtException", (error) => link.fault(`failed outside its handlers: ${messageOf(error)}`));

  /** The host gets the result's text for the card. Pi gets the result itself, with its details. */
  function throughBroker(tool: ToolDefinition): ToolDefinition["execute"] {
    return async (callId, args, ...rest) => {
      if (!relay) throw new Error("The session is not open.");

      let result: Promise<Result> | undefined;
      submitted.set(callId, () => (result ??= tool.execute(callId, args, ...rest)));
      const reply = await relay.submit(callId, tool.name, args).finally(() => submitted.delete(callId));
      return result ?? { ...reply, details: undefined };
    };
  }

  async function execute({ callId }: { callId: string }): Promise<Executed> {
    try {
      const run = submitted.get(callId);
      if (!run) throw new Error("The call was not submitted.");

      const { content = [], isError = false } = await run();
      return { text: content.map((block) => (block.type === "text" ? block.text : "[An image]")).join("\n"), isError };
    } catch (error) {
      return { text: messageOf(error), isError: true };
    }
  }

  return {
    loaded: registry.loaded,
    handlers: { extend: ({ extensions, cwd }) => registry.load(extensions, cwd), execute },
    attach(plain, session, sessionRelay) {
      relay = sessionRelay;
      return extendConduct(plain, session, link);
    },
  };
};
