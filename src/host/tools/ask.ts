import { z } from "zod";
import type { Question } from "../../protocol/permission.ts";
import { proseLine, shorten } from "../../protocol/visible-text.ts";
import type { Tool } from "./tool.ts";

const ASSUME = "Make the safest reasonable assumption, state it in your reply, and go on.";

const Asked = z.object({
  question: z.string().trim().min(1).max(2000),
  options: z.array(z.string().trim().min(1).max(300)).max(10).optional(),
});
const Parameters = z.object({ questions: z.array(Asked).min(1).max(5) });

/** The broker puts the questions on a card, so they last as approvals do. The tool only words what came back. */
export const askTool: Tool<z.infer<typeof Parameters>> = {
  name: "ask",
  category: "info",
  description: "Ask the person and wait, only for a choice that is theirs and that you cannot look up.",
  parameters: Parameters,
  short: "omitted",
  describe: ({ questions }) => inOneLine(questions),

  plan: ({ questions }) => ({
    target: inOneLine(questions),
    needs: [{ kind: "question" }],
    prepare: async () => ({
      preview: { kind: "questions", questions },
      run: async ({ replies }) => ({ state: "completed", text: report(questions, replies) }),
    }),
  }),
};

function inOneLine(questions: Question[]): string {
  return shorten(proseLine(questions.map(({ question }) => question).join(" ")), 300);
}

function report(questions: Question[], replies: string[] | undefined): string {
  if (!replies) return `Nobody can answer in this turn. ${ASSUME}`;
  if (!replies.some((reply) => reply.trim())) return `The person leaves this to you. ${ASSUME}`;
  if (replies.length === 1) return `The person answered: ${replies[0]}`;

  const pairs = questions.map(
    ({ question }, index) => `${question}\n→ ${replies[index]?.trim() || `No answer. ${ASSUME}`}`,
  );
  return ["The person answered:", ...pairs].join("\n");
}
