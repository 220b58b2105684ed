import type { AssistantMessage } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import type { Failure } from "../../../protocol/failure.ts";
import { REPLY_CONTINUED } from "../../../protocol/reply.ts";

/** How often in a row the model is asked to go on. */
export const MOST_FURTHER_TRIES = 3;

/** Why a reply is not a whole answer. */
export interface Shortfall {
  code: string;
  /** For the person. */
  message: string;
  /** For the model. */
  note: string;
}

const GO_ON = "Go on exactly where it stopped, even in the middle of a word. Repeat nothing, and add no preface.";

const SHORTFALLS = {
  cutText: {
    code: REPLY_CONTINUED,
    message: "The reply was cut off at the model's output limit.",
    note: `Your reply was cut off at the output limit. ${GO_ON}`,
  },
  paused: { code: REPLY_CONTINUED, message: "The provider paused the reply.", note: `Your reply was paused. ${GO_ON}` },
  cutThinking: {
    code: "NO_ANSWER",
    message: "The model reached its output limit before it began to answer.",
    note: "You reached the output limit before you answered. Think less, and give your answer or make your next call.",
  },
  cutCall: {
    code: "CALL_CUT",
    message: "A call was cut off at the model's output limit, and did not run.",
    note: "Keep each call short enough to end. Write a long file in several parts.",
  },
  silent: {
    code: "NO_ANSWER",
    message: "The model thought, but gave no answer.",
    note: "Your reply had no answer and no call, and a call made while thinking does not run. Answer, or make the call.",
  },
  callAsText: {
    code: "CALL_AS_TEXT",
    message: "The model meant to call a tool, but the call did not arrive as one, so nothing ran.",
    note: "No call arrived, so nothing ran. Make it as a real tool call, not as text. If you meant none, answer in plain words.",
  },
} satisfies Record<string, Shortfall>;

/** How the families of models write a call, which shows when a server fails to parse it. */
const CALL_MARKUP =
  /<(?:[\w-]+:)?(?:tool_call|function_call|tool_use)s?>|<function[= ]|<(?:invoke|tool) name=|\[TOOL_CALLS\]|<\|(?:python_tag|tool_call\w*)\|>|<[|｜]DSML[|｜]|<｜tool▁call|\bto=functions\.|\bdefault_api\./;
const CALL_AS_JSON =
  /\{\s*(?:"type":\s*"function",\s*)?"(?:name|tool)":\s*"([^"]+)",\s*"(?:arguments|parameters|args)":|^\{\s*"arguments":.*"name":\s*"([^"]+)"\s*\}$/s;
/** Llama's and Gemma's form, and that of agents which teach their models a tag for each tool. */
const CALL_AS_CODE = /^\[?(\w+)\((?:\w+=|\{).*\)\]?$/s;
const CALL_AS_TAG = /<\/\w+>\s*<\/(\w+)>$/;
/** Someone who explains the markup puts it in code. */
const CODE = /```(?!tool_code).*?```|`[^`\n]+`/gs;

/** Undefined for a whole answer, for whole calls, and for a failure, which is reported as such. */
export function findShortfall(reply: AssistantMessage, tools: { name: string }[]): Shortfall | undefined {
  const { stopReason, rawStopReason, content } = reply;
  if (stopReason === "error" || stopReason === "aborted") return undefined;
  if (content.some(({ type }) => type === "toolCall")) return stopReason === "length" ? SHORTFALLS.cutCall : undefined;

  const text = contentText(content).trim();
  if (stopReason === "length") return text ? SHORTFALLS.cutText : SHORTFALLS.cutThinking;
  if (rawStopReason === "pause_turn") return SHORTFALLS.paused;
  if (!text) return SHORTFALLS.silent;
  return stopReason === "toolUse" || writesCall(text, tools) ? SHORTFALLS.callAsText : undefined;
}

/** Such a call is never run: the text may only quote a file or a page. */
function writesCall(text: string, tools: { name: string }[]): boolean {
  const isTool = (word: string | undefined): boolean =>
    tools.some(({ name }) => name.toLowerCase() === word?.toLowerCase());
  const fromMarkup = (part: string): string[] => {
    const start = part.search(CALL_MARKUP);
    return start === -1 ? [] : part.slice(start, start + 200).split(/[^\w-]+/);
  };

  if (fromMarkup(text.replace(CODE, "")).some(isTool)) return true;
  if (/\}[\s\]`]*$/.test(text.slice(-20)) && CALL_AS_JSON.exec(text)?.slice(1).some(isTool)) return true;
  return isTool(CALL_AS_CODE.exec(text)?.[1]) || isTool(CALL_AS_TAG.exec(text.slice(-200))?.[1]);
}

export function gaveUp({ message }: Shortfall): Failure {
  return {
    layer: "agent",
    code: "INCOMPLETE_REPLY",
    message: `${message} The model was asked ${MOST_FURTHER_TRIES} more times, and the turn is still not finished.`,
    hint: "Continue, ask for less at a time, or pick another model.",
  };
}
