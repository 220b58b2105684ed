export const inbox = {
  title: "Inbox",
  empty: "Nothing needs you",
  emptyText: "Approvals, questions and turns that ended while you were away come here.",
  needsYou: "Needs you",
  unfinished: "Left unfinished",
  finished: "Finished",
  kind: { paused: "Paused", interrupted: "Interrupted", failed: "Failed" },
  sleeps: "Goes on by itself at {{time}}",
  dismiss: "Dismiss {{name}}",
  dismissAll: "Dismiss all",
  more: "{{count}} more in the inbox",
};

export const receipt = {
  title: "Receipt",
  source: "Belay wrote this from its own record. The model has no say in it.",
  files_one: "{{count}} file",
  files_other: "{{count}} files",
  commands_one: "{{count}} command",
  commands_other: "{{count}} commands",
  hosts_one: "{{count}} host",
  hosts_other: "{{count}} hosts",
  refusals_one: "{{count}} refusal",
  refusals_other: "{{count}} refusals",
  unchecked: "no check ran",
  passed: "passed",
  failed: "failed",
  exited: "exited {{exitCode}}",
  hidden: "exit code hidden",
  noResult: "no known result",
  stale: "{{verdict}}, before the last edit",
  reached: "reached",
  refused: "refused",
  added: "added",
  modified: "changed",
  deleted: "deleted",
  duringJob: "{{change}} while a job ran",
};

declare module "../translate.ts" {
  interface Subjects {
    inbox: typeof inbox;
    receipt: typeof receipt;
  }
}
