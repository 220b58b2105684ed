export const common = {
  product: "Belay",
  cancel: "Cancel",
  close: "Close",
  ownFolder: "Conversation folder",
  newFolder: "New empty folder",
  save: "Save",
  retry: "Try again",
  loading: "Loading…",
  copy: "Copy",
  copied: "Copied",
  copyFailed: "The browser did not allow copying",
  seconds: "{{seconds}} s",
  minutes: "{{minutes}} min {{seconds}} s",
  hours: "{{hours}} h {{minutes}} min",
  withNote: "{{text}} ({{note}})",
  requestId: "Request id {{id}}",
  httpStatus: "HTTP {{status}}",
  goHome: "Start a conversation",
  noPage: "There is no such page",
  broken: "This page ran into a problem",
  brokenHint: "Your conversations are safe, and their turns go on. Reload to carry on.",
  failed: "That did not work",
  skip: "Skip to the page",
  reload: "Reload",
  layer: {
    usage: "Request",
    config: "Configuration",
    provider: "Model provider",
    agent: "Agent",
    bridge: "Link to the agent",
    tool: "Tool",
    extension: "Extension",
    skill: "Skill",
    policy: "Permissions",
    recovery: "Recovery",
    audit: "Audit",
    sandbox: "Sandbox",
    store: "Storage",
    host: "Belay",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    common: typeof common;
  }
}
