export const approval = {
  label: "Approval",
  title: {
    info: "Allow this read?",
    edit: "Allow this change?",
    exec: "Allow this command?",
    mcp: "Allow this tool call?",
  },
  batchTitle: "Allow these {{count}} steps?",
  wantsTitle: "Let it reach {{wants}}?",
  outsideTitle: "Run this outside the sandbox?",
  expires: "Expires at {{time}}",
  include: "Include {{description}}",
  once: "Allow once",
  some: "Allow {{count}} of {{total}}",
  always: "Always allow",
  alwaysScope_one: "“Always” allows {{scope}}, for the rest of this conversation.",
  alwaysScope_other: "For each ticked step, “Always” allows {{scope}}, for the rest of this conversation.",
  inFolder: "Always in this folder",
  inFolderScope: "“Always in this folder” also covers its other conversations.",
  alwaysPartly: "Some of these steps can only be allowed once.",
  moreBelow: "More below",
  deny: "Deny",
  scheduleTitle: "Add this schedule?",
  reason: "Reason for denying (optional)",
  newFile: "New file",
  changes: "Changes",
  noChanges: "No lines to show.",
  plan: {
    hint: "Approve the plan to have it carried out in {{mode}} mode, or reply to change it.",
    approve: "Approve plan",
    mode: "Mode for the work",
    message: "The plan is approved. Carry it out.",
    edit: "Edit plan",
    draft: "Run as a draft",
    draftHint: "Carry it out on a private copy of the folder, to review and apply afterwards",
    editedMessage: "I have edited the plan. Carry out this version, in place of yours.",
  },
  question: {
    title: "The agent asks",
    answer: "Your answer",
    other: "Or answer in your own words",
    send: "Send answer",
    skip: "Let the agent decide",
    waiting: "Needs your answer",
  },
  cwd: "in {{path}}",
  risk: { read_only: "Read-only", changing: "Makes changes", destructive: "Destructive", unknown: "Unknown risk" },
};

declare module "../translate.ts" {
  interface Subjects {
    approval: typeof approval;
  }
}
