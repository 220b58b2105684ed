export const team = {
  count_one: "{{count}} subagent",
  count_other: "{{count}} subagents",
  working_one: "{{count}} subagent at work",
  working_other: "{{count}} subagents at work",
  phase: {
    queued: "Not begun",
    running: "Working",
    waiting: "Waits for you",
    unknown: "Not connected",
    finished: "Finished",
    failed: "Failed",
    interrupted: "Interrupted",
    stopped: "Stopped",
    paused: "Paused",
  },
  inAll: "{{usage}} with its team",
  open: "Open the transcript of “{{name}}”",
  stop: "Stop “{{name}}”",
  stopThis: "Stop it",
  back: "Back to its parent",
  directed: "Its messages come from the agent of “{{name}}”.",
  asks: "The subagent “{{name}}” asks",
  by: "Subagent “{{name}}”",
  report: "Report",
  allow: "Hand this to a subagent?",
};

declare module "../translate.ts" {
  interface Subjects {
    team: typeof team;
  }
}
