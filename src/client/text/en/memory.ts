export const memory = {
  user: "About you",
  project: "About this folder",
  hint: {
    user: "For all conversations. One note a line.",
    project: "For this folder's conversations. One note a line.",
  },
  folder: "For the folder",
  empty: "Nothing yet",
  size: "{{used}} of {{most}} characters",
  keepTitle: "Remember this in later conversations?",
  forgetTitle: "Forget this?",
  added: "Remember",
  removed: "Forget",
};

declare module "../translate.ts" {
  interface Subjects {
    memory: typeof memory;
  }
}
