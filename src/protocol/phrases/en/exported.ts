/** The words of a Markdown export. Those with a capital are the statuses of a call. */
export const exported = {
  you: "You",
  parent: "Parent agent",
  agent: "Agent",
  thinking: "Thinking",
  notWhole: "This reply is not whole.",
  attached: "Attached: {path}",
  Indeterminate: "Indeterminate",
  Confirming: "Confirming",
  Executing: "Executing",
  Success: "Success",
  Error: "Error",
  Canceled: "Canceled",
} as const;
