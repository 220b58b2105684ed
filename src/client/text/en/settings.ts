export const settings = {
  title: "Settings",
  providers: {
    title: "Providers",
    description: "Where models come from. Keys stay on the machine that runs Belay, and are never shown again.",
  },
  agents: { title: "Agents", description: "The programs that can work in a conversation." },
  general: { title: "General", description: "How work is protected, picked up again and named." },
  assistants: {
    title: "Assistants",
    description: "Named ways to start a conversation, offered on the home page. Kept in config.json.",
  },
  skills: {
    title: "Skills",
    description: "Instructions that an agent follows for a kind of work, and the folders that you trust.",
  },
  memory: {
    title: "Memory",
    description: "Short notes that every agent gets as a conversation starts. An agent asks before it changes them.",
  },
  search: {
    title: "Web search",
    description: "The service that the agent searches with. Its key stays on the machine that runs Belay.",
  },
  permissions: {
    title: "Permissions",
    description: "What runs unasked and what never runs.",
  },
  mcp: {
    title: "MCP servers",
    description: "Tools from other programs and services. Each call goes through approval, and is listed under Audit.",
  },
  extensions: { title: "Extensions", description: "Pi extensions, run in a sandbox by the built-in agent." },
  channels: {
    title: "Channels",
    description: "Bring the inbox to your phone, and answer it there. Tokens stay on the machine that runs Belay.",
  },
  appearance: {
    title: "Appearance",
    description: "Kept in this browser.",
    theme: "Theme",
    system: "System",
    light: "Light",
    dark: "Dark",
    language: "Language",
    browser: "Same as the browser",
  },
  about: {
    title: "About",
    description: "What this host runs on.",
    version: "Version",
    sandbox: "Sandbox",
    noSandbox: "None: {{reason}}",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    settings: typeof settings;
  }
}
