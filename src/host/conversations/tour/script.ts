import type { JsonObject, Message, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import { lapseText, NOT_STARTED } from "../../broker/wording.ts";

/** What the script says next, and the call that it then makes. With no call, the turn ends. */
export interface Move {
  text: string;
  call?: ToolCall;
}

interface Step {
  id: string;
  text: string;
  tool: string;
  args: JsonObject;
  /** What the real result must show for the script to go on. */
  expected: RegExp;
  /** What it means when the step did not work. */
  otherwise: string;
}

const CONFIG = "config/service.conf";
const QUOTED_LINES = 8;

const STEPS: Step[] = [
  {
    id: "log",
    text:
      "**This tour is scripted.** I'll mend a copy of a sample project whose service does not start.\n\n" +
      "In the Default mode I ask before every step, even a read. Choose **Always allow** on the first card, " +
      "and I'll ask only before I change or run something.\n\nI'll start with the error log.",
    tool: "read",
    args: { path: "logs/error.log" },
    expected: /missing required setting: port/,
    otherwise: "I did not get the error from the log, so I have changed nothing.",
  },
  {
    id: "search",
    text: "The log says that the setting `port` is missing. Let me see where the project mentions it.",
    tool: "grep",
    args: { pattern: "port" },
    expected: /8080/,
    otherwise: "I did not find out which port the service should use, so I have changed nothing.",
  },
  {
    id: "config",
    text: `The README says that the service belongs on port 8080. Now for \`${CONFIG}\`, where that should be set.`,
    tool: "read",
    args: { path: CONFIG },
    expected: /^(?![\s\S]*\bport *=)[\s\S]*host = 127\.0\.0\.1/,
    otherwise: "I did not see the settings that this script was written for, so I have changed nothing.",
  },
  {
    id: "edit",
    text: "There is a `host` but no `port`. One line will fix that.",
    tool: "edit",
    args: { path: CONFIG, edits: [{ oldText: "host = 127.0.0.1", newText: "host = 127.0.0.1\nport = 8080" }] },
    expected: /^/,
    otherwise: "The edit did not go through, so I cannot call the service fixed.",
  },
  {
    id: "check",
    text: "The port is set. Now I'll run the project's check, to see whether that was all.",
    tool: "bash",
    args: { command: "sh check.sh" },
    expected: /^OK: /m,
    otherwise: `I added the port to \`${CONFIG}\`, but I have no passing check, so the fix is not confirmed.`,
  },
];

const NEXT =
  "To work on your own folders, add a provider in Settings: paste a key, or give the address of a local " +
  "server such as Ollama. Or start Belay with a key such as `ANTHROPIC_API_KEY` or `OPENAI_API_KEY` set.";

const SUMMARY =
  "Fixed, and the check passes.\n\n" +
  `- **Cause:** \`${CONFIG}\` had no \`port\`, so the service stopped at start-up.\n` +
  "- **Change:** I added `port = 8080`, the value that the README gives.\n" +
  "- **Proof:** `sh check.sh` now ends with OK.\n\n" +
  "**Review** shows what this turn changed, and **Rewind** takes it back.\n\n" +
  `That is the end of the scripted tour. ${NEXT}`;

/** The results of a call that nobody refused and that did nothing, so that Continue may ask for it again. */
const UNDECIDED = [NOT_STARTED, ...(["timeout", "window_closed", "stop", "restart"] as const).map(lapseText)];

/** A pure function of the transcript, so it picks up correctly after a restart. */
export function nextMove(messages: Message[]): Move {
  if (messages.some((message) => message.role === "assistant" && message.stopReason === "stop")) {
    return { text: `I am only the tour's script, and cannot answer that. ${NEXT}` };
  }

  const results = messages.filter((message) => message.role === "toolResult");
  for (const step of STEPS) {
    const result = results.findLast(({ toolCallId }) => toolCallId.startsWith(`tour_${step.id}_`));
    const id = `tour_${step.id}_${messages.length}`;
    const call: ToolCall = { type: "toolCall", id, name: step.tool, arguments: step.args };

    if (!result) return { text: step.text, call };
    if (!result.isError && step.expected.test(textOf(result))) continue;
    if (UNDECIDED.includes(textOf(result))) {
      return { text: "That step was interrupted, so I'll ask for it again.", call };
    }
    return {
      text: `${step.otherwise} This is what came back:\n\n${quote(result)}\n\nThe scripted tour ends here. ${NEXT}`,
    };
  }
  return { text: SUMMARY };
}

function textOf({ content }: ToolResultMessage): string {
  return content.map((block) => (block.type === "text" ? block.text : "")).join("\n");
}

/** An indented code block, which nothing inside it can close. */
function quote(result: ToolResultMessage): string {
  const lines = textOf(result)
    .trim()
    .split(/\r\n?|\n/);
  return lines
    .slice(0, QUOTED_LINES)
    .map((line) => `    ${line}`)
    .join("\n");
}
