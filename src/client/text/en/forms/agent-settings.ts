export const agentSettings = {
  ready: "Ready",
  off: "Off",
  unusable: "Not usable",
  turnOn: "Use {{name}}",
  builtin: "Comes with Belay, and needs no setting up.",
  aionrs: "Belay finds it on PATH.",
  add: "Add an agent",
  addText:
    "Any program that speaks the Agent Client Protocol. Claude Code, Codex, Gemini CLI, opencode, Qwen Code and Goose are listed once they are installed.",
  addButton: "Add",
  name: "Name",
  command: "Program",
  commandHint: "Its name on PATH, or a full path.",
  usual: "The usual",
  args: "Arguments",
  hosts: "Further hosts that it reaches without asking",
  state: "Further places that it may write, for its state and sign-in",
  stateHint: "One on each line. A folder ends with /.",
  ownModels: "Always use its own sign-in, never Belay’s providers",
  remove: "Remove its settings",
  removeText: "Its entry in config.json is deleted. The program stays installed.",
};

declare module "../../translate.ts" {
  interface Subjects {
    agentSettings: typeof agentSettings;
  }
}
