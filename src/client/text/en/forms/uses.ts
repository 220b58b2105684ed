export const uses = {
  lead: "These use it, and will have to do without:",
  by: {
    default: "The default model, {{model}}",
    fallback: "The fallback {{model}}",
    titles: "The model that names conversations",
    assistant: "The assistant “{{name}}”",
    schedule: "The schedule “{{name}}”",
    channel: "The channel “{{name}}”",
  },
  turnOffTitle: "Switch {{name}} off?",
  turnOff: "Switch off",
  dropTitle: "Stop offering a model that is in use?",
  drop: "Save anyway",
  broken: {
    assistant: "It cannot run: its assistant {{name}} is deleted or switched off.",
  },
  missing: "{{name}} (not available)",
  noSkills: "There are no skills yet.",
};

declare module "../../translate.ts" {
  interface Subjects {
    uses: typeof uses;
  }
}
