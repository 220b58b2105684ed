import { Type } from "@earendil-works/pi-ai";
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";

/** Lets the model pin facts, lists them with /pins, and asks before a push. */
export default function pins(pi: ExtensionAPI): void {
  pi.registerFlag("pins-heading", { type: "string", default: "Pinned", description: "Heads the list of pins" });

  pi.registerTool({
    name: "pin",
    label: "Pin",
    description: "Pins a fact that the person will want to find again.",
    parameters: Type.Object({ fact: Type.String() }),
    async execute(_callId, { fact }) {
      pi.appendEntry("pin", fact);
      return { content: [{ type: "text", text: `Pinned: ${fact}` }], details: {} };
    },
  });

  pi.registerCommand("pins", {
    description: "List the pinned facts",
    async handler(_argument, context) {
      context.ui.notify(`${pi.getFlag("pins-heading")}: ${pinned(context).join("; ") || "nothing"}`);
    },
  });

  pi.on("tool_call", async ({ toolName, input }, context) => {
    const command = toolName === "bash" ? String(input.command) : "";
    if (!/\bgit push\b/.test(command) || (await context.ui.confirm("Push?", command))) return undefined;
    return { block: true, reason: "The push was not confirmed." };
  });
}

/** Read from the current branch each time, so the list follows a rewind, a fork and a restart. */
function pinned({ sessionManager }: ExtensionContext): unknown[] {
  return sessionManager
    .getBranch()
    .flatMap((entry) => (entry.type === "custom" && entry.customType === "pin" ? [entry.data] : []));
}
