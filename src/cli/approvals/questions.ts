import { drawQuestion } from "../../protocol/card-text.ts";
import { type Answer, MAX_REPLY_CHARS, type Question } from "../../protocol/permission.ts";
import { readReply } from "../../protocol/questions.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { paint } from "../terminal/output.ts";

const HEADING = "The agent asks";

export function drawQuestions(questions: Question[]): string {
  return ["", paint("bold", HEADING), ...questions.flatMap((question) => drawQuestion(question, paint)), ""].join("\n");
}

/** One after another. An empty line leaves a question to the agent, and Ctrl-D all that remain. */
export async function askQuestions(keyboard: Keyboard, questions: Question[], ended: AbortSignal): Promise<Answer> {
  const replies = questions.map(() => "");

  for (const [index, question] of questions.entries()) {
    if (!ended.aborted) process.stderr.write(drawQuestions([question]));
    const kinds = question.options?.length ? "A number or your own words" : "Your answer";
    const line = await keyboard.ask(`${kinds} (Enter leaves it to the agent): `, ended);
    if (line === undefined) break;
    replies[index] = readReply(question, line).slice(0, MAX_REPLY_CHARS);
  }
  return { choice: "once", replies };
}
