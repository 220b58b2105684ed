export const mcp = {
  none: "No server is set up yet.",
  tools_one: "{{count}} tool",
  tools_other: "{{count}} tools",
  prompts_one: "{{count}} prompt",
  prompts_other: "{{count}} prompts",
  resources: "resources",
  from: "from {{path}}",
  unconfined: "outside the sandbox",
  turnOn: "Use {{name}}",
  state: {
    off: "Off",
    starting: "Starting",
    ready: "Ready",
    restarting: "Restarting",
    needs_login: "Needs sign-in",
    failed: "Failed",
  },
  lastError: "Last error: {{error}}",
  asks: "The MCP server {{name}} asks",
  restart: "Restart",
  signIn: "Sign in",
  signOut: "Sign out",
  openSignIn: "Open the sign-in page at {{host}}",
  remove: "Remove",
  removeText: "The server is stopped, and its entry and sign-in are deleted.",
  entry: "Entry in config.json",
  entryHint: "A masked value stays as it is saved. For a local server, “read”, “write” and “hosts” grant more.",
  add: "Add a server",
  how: "How to add it",
  ways: { command: "Command", url: "Address", json: "Paste a block" },
  name: "Name",
  command: "Command and arguments",
  commandHint: "It runs in the sandbox, with the conversation’s folders and the paths that its arguments name.",
  url: "Server address",
  urlHint: "If the server uses OAuth, you sign in after adding it.",
  json: "The mcpServers block",
  jsonHint: "As another app or the server's own page gives it, in JSON, TOML or YAML. A command runs in the sandbox.",
  addButton: "Add",
};

declare module "../translate.ts" {
  interface Subjects {
    mcp: typeof mcp;
  }
}
