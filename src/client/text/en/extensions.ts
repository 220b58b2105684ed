export const extensions = {
  reload: "Reload",
  none: "There are no extensions yet.",
  where: "Put your own in {{folder}}. A trusted folder’s are in its .pi/extensions or .belay/extensions.",
  add: {
    label: "Add a Pi package",
    hint: "Its name on npm, a git address, or a folder on this machine. It can read your conversations and their folders.",
  },
  state: { partial: "Works in part", idle: "Has no effect", broken: "Does not work" },
  idle: "It loads, but has no tool, command or hook that Belay can use.",
  settings: "Settings that they want in ~/.pi/agent go in {{folder}}.",
  failed: "It did not load: {{error}}",
  offers: {
    tools: "Tools: {{names}}",
    commands: "Commands: {{names}}",
    flags: "Flags: {{names}}",
    hooks: "Hooks: {{names}}",
    routes: "Providers: {{names}}",
    skills: "Skills: {{names}}",
    templates: "Templates: {{names}}",
  },
  conflict: {
    tool: "The tool {{name}} of {{loser}} is not used: {{winner}} wins.",
    command: "The command /{{name}} of {{loser}} is not used: {{winner}} wins.",
    flag: "The flag {{name}} of {{loser}} is not used: {{winner}} wins.",
    route: "The provider {{name}} of {{loser}} is not used: {{winner}} wins.",
  },
  access: {
    none: "Access: none granted",
    some: "Access: granted",
    caution:
      "What it does with this access is not approved or listed under Audit. A rewind takes back what it writes during a turn. A conversation’s extensions share one process, so the others get these files and the network too.",
    network: "May reach public hosts, and the local ones that a host rule names",
    critical: "Critical: if it does not load, refuse every edit, command and MCP call",
    read: "May read",
    write: "May read and write",
    keys: "Keys for its providers",
    pathsHint: "One path a line. A dot is the conversation’s folder.",
    keysHint: "One environment variable a line. Its value is sent to the address that the extension declares.",
  },
  dialog: {
    waiting: "Waiting for your answer",
    asks: "The extension {{name}} asks",
    yes: "Yes",
    no: "No",
    submit: "Answer",
    cancel: "Cancel",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    extensions: typeof extensions;
  }
}
