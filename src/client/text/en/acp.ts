export const acp = {
  plan: "Plan",
  progress: "{{done}} of {{total}} done",
  step: { pending: "To do", in_progress: "In progress", completed: "Done" },
  mode: "{{agent}}'s mode",
  model: "{{agent}}'s model",
  defaultModel: "Its default",
};

declare module "../translate.ts" {
  interface Subjects {
    acp: typeof acp;
  }
}
