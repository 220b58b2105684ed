export const retries = {
  retrying: "Retrying {{retry}} of {{maxRetries}}",
  countdown: "in {{duration}}",
  retried: "Retried model request ({{retry}}/{{maxRetries}})",
  stopped: "Stopped retrying the model request ({{retry}}/{{maxRetries}})",
  interrupted: "Interrupted reply, asked again",
  retry: "Retry",
  retryHint: "Retry asks the model again. No tool runs twice.",
  sleeps: "The model cannot answer now. This turn goes on by itself at {{time}}.",
  now: "Try now",
  giveUp: "Stop waiting",
  afterUnknown: "This turn goes on by itself once you say what became of the call above.",
  copyRequestId: "Copy the request id",
  spent: "The budget is spent. Go on?",
  renew: "Allow as much again",
  unpriced: "The budget cannot count this model. Go on?",
  uncounted: "Go on without counting it",
  class: {
    AUTH: "Access refused",
    BLOCKED: "Blocked",
    QUOTA: "Out of credit",
    RATE_LIMIT: "Rate limit",
    CONTEXT_WINDOW_EXCEEDED: "Too long for the model",
    INVALID_REQUEST: "Request refused",
    SERVER: "Provider error",
    TIMEOUT: "Timed out",
    TRANSPORT: "No connection",
    EMPTY_RESPONSE: "Empty reply",
    ENDLESS_REPLY: "Endless reply",
    INCOMPLETE_REPLY: "Incomplete reply",
  },
  budgets: "Budgets",
};

declare module "../translate.ts" {
  interface Subjects {
    retries: typeof retries;
  }
}
