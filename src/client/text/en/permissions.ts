export const permissions = {
  grants: {
    title: "Grants",
    text: "What you have allowed “always”, for a folder or a conversation. A change here applies from the next call.",
    none: "Nothing yet.",
    revoke: "Revoke",
    revokeOne: "Revoke: {{allows}}",
    kind: "What to lend",
    kinds: { read: "Read", write: "Write", host: "Host", env: "Variable" },
    value: "Path, host or variable",
    folder: "For the folder",
    add: "Grant",
  },
  mode: {
    title: "Starting mode",
    text: "For new conversations in the app and the terminal. A script or an API call starts in Default.",
    usual: "Auto, where the sandbox and checkpoints work",
  },
  rules: {
    title: "Rules",
    text: "A rule matches a command’s leading words (git status), a path or glob (src/**), or a host. A deny rule wins, in every mode.",
    decision: "Decision",
    allow: "Allow",
    deny: "Deny",
    tool: "Tool",
    match: "Match",
    any: "Any call",
    add: "Add a rule",
    remove: "Remove the rule",
  },
  limits: {
    title: "Unanswered approvals",
    text: "An approval that ends unanswered runs nothing. Leave a field empty for no limit.",
    timeout: "Seconds to wait for an answer",
    grace: "Seconds after its last window closes",
    never: "No limit",
  },
  unconfined: {
    title: "Without a sandbox",
    text: "Where no sandbox works, a command runs with all of your access.",
    ask: "Ask before every unconfined command, even in YOLO",
    here: "This machine has no working sandbox, so this applies now.",
    notHere: "This machine has a working sandbox, so this has no effect now.",
  },
  saved: "Saved. It applies from the next call.",
};

declare module "../translate.ts" {
  interface Subjects {
    permissions: typeof permissions;
  }
}
