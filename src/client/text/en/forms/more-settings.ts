export const moreSettings = {
  rename: "Rename",
  renameHint:
    "Its sign-in stays, and your rules and grants for its tools follow. Skills and subagents’ files that name its tools are not changed.",
  extensionTimeout: "Time limit, in seconds",
  extensionTimeoutHint: "If empty, 30 for loading and each hook, and 600 for each tool and command.",
  compat: {
    title: "Where its server departs from the API",
    label: "Its compat settings",
    hint: "One on each line, with the names of routes.NAME.compat in the configuration reference.",
  },
  channel: {
    more: "What it carries, and when",
    needsYou: "Approvals, questions and problems",
    unfinished: "Turns that were left unfinished",
    finished: "Finished turns and drafts",
    delay: "Seconds for you to see it in Belay first",
    assistant: "Assistant",
    noAssistant: "None",
  },
};

declare module "../../translate.ts" {
  interface Subjects {
    moreSettings: typeof moreSettings;
  }
}
