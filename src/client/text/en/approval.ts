export const approval = {
  label: "Approval",
  title: {
    info: "Allow this read?",
    edit: "Allow this change?",
    exec: "Allow this command?",
    mcp: "Allow this tool call?",
  },
  batchTitle: "Allow these {{count}} steps?",
  expires: "Expires at {{time}}",
  include: "Include {{description}}",
  once: "Allow once",
  some: "Allow {{count}} of {{total}}",
  always: "Always allow",
  alwaysScope_one: "“Always” allows {{scope}}, for the rest of this conversation.",
  alwaysScope_other: "For each ticked step, “Always” allows {{scope}}, for the rest of this conversation.",
  alwaysPartly: "Some of these steps can only be allowed once.",
  moreBelow: "More below",
  deny: "Deny",
  reason: "Reason for denying (optional)",
  newFile: "New file",
  changes: "Changes",
  noChanges: "No lines to show.",
  cwd: "in {{path}}",
  risk: { read_only: "Read-only", changing: "Makes changes", destructive: "Destructive", unknown: "Unknown risk" },
};

declare module "../translate.ts" {
  interface Subjects {
    approval: typeof approval;
  }
}
