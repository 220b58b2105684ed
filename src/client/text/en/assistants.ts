import { READY_ASSISTANTS } from "../../../protocol/assistants.ts";

function wordsOf({ name, description }: { name: string; description: string }): { name: string; description: string } {
  return { name, description };
}

export const assistants = {
  review: wordsOf(READY_ASSISTANTS.review),
  research: wordsOf(READY_ASSISTANTS.research),
  documents: wordsOf(READY_ASSISTANTS.documents),
  data: wordsOf(READY_ASSISTANTS.data),
};

declare module "../translate.ts" {
  interface Subjects {
    assistants: typeof assistants;
  }
}
