import type { AssistantMessage } from "@earendil-works/pi-ai";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import type { Failure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { REPLY_CONTINUED } from "../../../protocol/reply.ts";

/** How often in a row the model is asked to go on. */
export const MOST_FURTHER_TRIES = 3;

/** Why a reply is not a whole answer. */
export interface Shortfall {
  code: string;
  /** For the person. */
  message: Text;
  /** For the model. */
  note: string;
}

const GO_ON = "Go on exactly where it stopped, even in the middle of a word. Repeat nothing, and add no preface.";

const SHORTFALLS = {
  cutText: {
    code: REPLY_CONTINUED,
    message: say("agents.replyCut"),
    note: `Your reply was cut off at the output limit. ${GO_ON}`,
  },
  paused: { code: REPLY_CONTINUED, message: say("agents.replyPaused"), note: `Your reply was paused. ${GO_ON}` },
  cutThinking: {
    code: "NO_ANSWER",
    message: say("agents.limitBeforeAnswer"),
    note: "You reached the output limit before you answered. Think less, and give your answer or make your next call.",
  },
  cutCall: {
    code: "CALL_CUT",
    message: say("agents.callCut"),
    note: "Keep each call short enough to end. Write a long file in several parts.",
  },
  silent: {
    code: "NO_ANSWER",
    message: say("agents.onlyThought"),
    note: "Your reply had no answer and no call, and a call made while thinking does not run. Answer, or make the call.",
  },
  callAsText: {
    code: "CALL_AS_TEXT",
    message: say("agents.callAsText"),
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
  return worded({
    layer: "agent",
    code: "INCOMPLETE_REPLY",
    message: say("agents.stillUnfinished", { message, limit: MOST_FURTHER_TRIES }),
    hint: say("agents.continueOrLess"),
  });
}
