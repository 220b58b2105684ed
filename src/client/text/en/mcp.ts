export const mcp = {
  none: "No server is set up yet.",
  tools_one: "{{count}} tool",
  tools_other: "{{count}} tools",
  from: "from {{path}}",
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
  restart: "Restart",
  signIn: "Sign in",
  signOut: "Sign out",
  openSignIn: "Open the sign-in page at {{host}}",
  remove: "Remove",
  removeText: "The server is stopped, and its entry and sign-in are deleted.",
  entry: "Entry in config.json",
  entryHint: "A masked value stays as it is saved.",
  add: "Add a server",
  how: "How to add it",
  ways: { command: "Command", url: "Address", json: "Paste JSON" },
  name: "Name",
  command: "Command and arguments",
  commandHint: "It runs as you, outside the sandbox. Add only programs that you trust.",
  url: "Server address",
  urlHint: "If the server uses OAuth, you sign in after adding it.",
  json: "The mcpServers block",
  jsonHint: "As another app or the server's own page gives it. A command runs as you, outside the sandbox.",
  addButton: "Add",
};

declare module "../translate.ts" {
  interface Subjects {
    mcp: typeof mcp;
  }
}
