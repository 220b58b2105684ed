import { addAbortListener } from "node:events";
import { z } from "zod";
import { firstLine } from "../../tools/bash/notes.ts";
import { cutOutput } from "../../tools/output.ts";
import type { Outcome, Tool } from "../../tools/tool.ts";

const STOPPED: Outcome = { state: "canceled", text: "The tool was stopped. It may have partly run." };

/**
 * One call of an extension's tool, as the broker sees it. Its code runs in the extensions' process, and needs no permission beyond
 * what that has. It counts as a change if that can write or reach the network, so that it is never repeated.
 */
export function extensionTool(
  name: string,
  canChange: boolean,
  execute: (args: unknown) => Promise<{ text: string; isError: boolean }>,
): Tool {
  const describe = (args: unknown): string => firstLine(JSON.stringify(args) ?? "").replace(/^\{\}$/, "");

  return {
    name,
    category: canChange ? "exec" : "info",
    description: "",
    parameters: z.unknown(),
    describe,
    plan: (args, { boundary }) => ({
      target: name,
      needs: [{ kind: "own" }],
      prepare: async () => ({
        preview: {
          kind: "command",
          command: `${name} ${JSON.stringify(args, null, 2)}`,
          cwd: boundary.workspace,
          shell: false,
        },
        async run({ id, maxBytes, signal }) {
          const stopped = Promise.withResolvers<undefined>();
          using _onStop = addAbortListener(signal, () => stopped.resolve(undefined));
          const result = await Promise.race([execute(args), stopped.promise]);
          if (result === undefined) return STOPPED;

          const { text, isError } = result;
          const output = await cutOutput(text, { folder: boundary.own.output, id, maxBytes, keep: "head" });
          return { ...output, state: isError ? "failed" : "completed" };
        },
      }),
    }),
  };
}
