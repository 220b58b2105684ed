import {
  contentText,
  type JsonObject,
  type Message,
  type ToolCall,
  type ToolResultMessage,
} from "@earendil-works/pi-ai";
import { speak } from "../../../protocol/phrases/chinese.ts";
import type { Phrase } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Language } from "../../../protocol/phrases/schema.ts";
import { tour as chinese } from "../../../protocol/phrases/zh/tour.ts";
import { lapseText, NOT_STARTED } from "../../broker/wording.ts";

/** What the script says next, and the call that it then makes. With no call, the turn ends. */
export interface Move<Words = string> {
  text: Words;
  call?: ToolCall;
}

interface Step {
  id: string;
  text: Phrase;
  tool: string;
  args: JsonObject;
  /** What the real result must show for the script to go on. */
  expected: RegExp;
  /** What it means when the step did not work. */
  otherwise: Phrase;
}

const CONFIG = "config/service.conf";
const QUOTED_LINES = 8;

const STEPS: Step[] = [
  {
    id: "log",
    text: say("tour.log"),
    tool: "read",
    args: { path: "logs/error.log" },
    expected: /missing required setting: port/,
    otherwise: say("tour.logFailed"),
  },
  {
    id: "search",
    text: say("tour.search"),
    tool: "grep",
    args: { pattern: "port" },
    expected: /8080/,
    otherwise: say("tour.searchFailed"),
  },
  {
    id: "config",
    text: say("tour.config", { file: CONFIG }),
    tool: "read",
    args: { path: CONFIG },
    expected: /^(?![\s\S]*\bport *=)[\s\S]*host = 127\.0\.0\.1/,
    otherwise: say("tour.configFailed"),
  },
  {
    id: "edit",
    text: say("tour.edit"),
    tool: "edit",
    args: { path: CONFIG, edits: [{ oldText: "host = 127.0.0.1", newText: "host = 127.0.0.1\nport = 8080" }] },
    expected: /^/,
    otherwise: say("tour.editFailed"),
  },
  {
    id: "check",
    text: say("tour.check"),
    tool: "bash",
    args: { command: "sh check.sh" },
    expected: /^OK: /m,
    otherwise: say("tour.checkFailed", { file: CONFIG }),
  },
];

const next = say("tour.next");

/** The results of a call that nobody refused and that did nothing, so that Continue may ask for it again. */
const UNDECIDED = [NOT_STARTED, ...(["timeout", "window_closed", "stop", "restart"] as const).map(lapseText)];

/** The script stands for a model, so it is stored as one's reply is: in the language in which it was asked. */
export function openingOf(language: Language): { name: string; task: string } {
  return { name: speak(say("tour.name"), language), task: speak(say("tour.task"), language) };
}

/** A pure function of the transcript, so it picks up correctly after a restart. */
export function nextMove(messages: Message[]): Move {
  const isChinese = messages.some(
    ({ role, content }) => role === "user" && contentText(content).includes(chinese.task),
  );
  const move = chooseMove(messages);
  return { ...move, text: speak(move.text, isChinese ? "zh-CN" : "en") };
}

function chooseMove(messages: Message[]): Move<Phrase> {
  if (messages.some((message) => message.role === "assistant" && message.stopReason === "stop")) {
    return { text: say("tour.onlyAScript", { next }) };
  }

  const results = messages.filter((message) => message.role === "toolResult");
  for (const step of STEPS) {
    const result = results.findLast(({ toolCallId }) => toolCallId.startsWith(`tour_${step.id}_`));
    const id = `tour_${step.id}_${messages.length}`;
    const call: ToolCall = { type: "toolCall", id, name: step.tool, arguments: step.args };

    if (!result) return { text: step.text, call };
    if (!result.isError && step.expected.test(textOf(result))) continue;
    if (UNDECIDED.includes(textOf(result))) {
      return { text: say("tour.again"), call };
    }
    return { text: say("tour.givenUp", { why: step.otherwise, result: quote(result), next }) };
  }
  return { text: say("tour.summary", { file: CONFIG, next }) };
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
