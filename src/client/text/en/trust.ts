export const trust = {
  state: {
    unasked: "This folder brings its own skills, extensions, MCP servers or settings. They load once you trust it.",
    changed: "This folder has changed since you trusted it, so what it brings is not loaded.",
    trusted: "You trust this folder.",
    declined: "You chose not to trust this folder, so what it brings is not loaded.",
  },
  review: "Review",
  question: "Trust this folder?",
  meaning:
    "Trusting it loads what is listed here. A change to its extensions, MCP servers or rules asks again. “Don’t trust” also keeps its AGENTS.md from the agents.",
  list: {
    changed: "Changed since you trusted it",
    servers: "MCP servers, which get this folder and the paths and hosts that they name",
    extensions: "Extensions",
    skills: "Skills",
    templates: "Prompt templates",
    subagents: "Subagents",
    agentSettings: "Other agents’ settings, which can run code and turn their questions off",
    rules: "Deny rules",
    ignored: "Ignored, since a folder can only tighten your rules",
    problems: "Not loaded",
  },
  accept: "Trust",
  decline: "Don’t trust",
  folders: "Folders that you have answered for",
  trusted: "Trusted",
  declined: "Declined",
  forget: "Forget",
};

declare module "../translate.ts" {
  interface Subjects {
    trust: typeof trust;
  }
}
