export const patience = {
  title: "Retries and time limits",
  hint: "Leave a field empty for the usual value, which it shows in grey.",
  maxRetries: "Retries after a failure",
  totalSeconds: "Stop retrying after, in seconds",
  firstDelayMs: "First wait, in milliseconds",
  longestDelayMs: "Longest wait, in milliseconds",
  longestRetryAfterSeconds: "Longest Retry-After, in seconds",
  coolDownSeconds: "Rest for a spent account, in seconds",
  longestReplySeconds: "Longest reply, in seconds",
  idleTimeoutSeconds: "Longest silence, in seconds",
  afterOutput: "Ask again when a reply breaks off",
  alsoRetry: "Timeouts, rate limits and faults of the server or the network are always retried. Also retry:",
  maxTokens: "Longest reply, in tokens",
};

declare module "../../translate.ts" {
  interface Subjects {
    patience: typeof patience;
  }
}
