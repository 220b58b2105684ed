import type { Approval, Question } from "./permission.ts";

/** What the agent asks, if this card asks for an answer and not for permission. */
export function questionsOn({ items: [first] }: Pick<Approval, "items">): Question[] | undefined {
  return first?.preview.kind === "questions" ? first.preview.questions : undefined;
}

/** A choice by its words or its number. Anything else is the person's own answer. */
export function readReply({ options = [] }: Question, typed: string): string {
  const text = typed.trim();
  // A choice may itself be a number.
  const named = options.find((option) => option.toLowerCase() === text.toLowerCase());
  const numbered = /^[1-9]\d?$/.test(text) ? options[Number(text) - 1] : undefined;
  return named ?? numbered ?? text;
}

/** Several questions take an answer each, between semicolons or on a line each. Other text is one reply to them all. */
export function readReplies(questions: Question[], typed: string): string[] {
  const text = typed.trim();
  const splits = [[text], text.split(/\s*\n\s*/), text.split(/[;；]/)];
  const parts = splits.find(({ length }) => length === questions.length);
  return parts ? questions.map((question, index) => readReply(question, parts[index] ?? "")) : [text];
}
