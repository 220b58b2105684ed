export const diagnostics = {
  title: "Diagnostics",
  checks: {
    title: "This installation",
    intro: "Tries the sandbox, the agent, the database and all that you have set up. No model is asked anything.",
    run: "Run checks",
    again: "Check again",
    running: "Checking…",
    passed: "All {{count}} checks passed",
    found_one: "{{count}} check needs your attention",
    found_other: "{{count}} checks need your attention",
    at: "Checked at {{time}}",
    bundle: "Save support bundle",
    bundleNote: "A support bundle has no keys, prompts or tool output, and is sent nowhere.",
  },
  check: {
    node: "Node",
    home: "Data folder",
    config: "Configuration",
    sandbox: "Sandbox",
    worker: "Build",
    database: "Database",
    routes: "Providers",
    agents: "Agents",
    skills: "Skills",
    extensions: "Extensions",
    mcp: "MCP servers",
  },
  status: { ok: "Passed", warning: "Warning", error: "Error", info: "Note", skipped: "Skipped" },
  recent: {
    title: "What went wrong lately",
    none: "Nothing has gone wrong lately.",
    noneMatch: "Nothing matches.",
    refresh: "Refresh",
    severity: "Severity",
    layer: "Layer",
    allLayers: "All layers",
    all: "All",
    error: "Errors",
    warning: "Warnings",
    more: "Show {{count}} more",
  },
  scope: { app: "All of Belay", conversation: "One conversation", run: "One turn", call: "One call" },
  recoverable: "Recoverable",
  lasting: "Not fully recoverable",
  resolved: "Dealt with",
  action: "What you can do",
  earlier_one: "{{count}} earlier time",
  earlier_other: "{{count}} earlier times",
  trace: "Trace",
  copyId: "Copy the correlation id",
};

declare module "../translate.ts" {
  interface Subjects {
    diagnostics: typeof diagnostics;
  }
}
