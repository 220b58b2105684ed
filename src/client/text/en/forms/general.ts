export const general = {
  titles: {
    title: "Titles",
    text: "Without a model’s title, a conversation is named after its first message.",
    enabled: "Have a model name each conversation",
    model: "Model for titles",
    own: "The conversation’s own",
  },
  resume: {
    title: "Going on by itself",
    text: "What the server does with a turn that was cut short.",
    afterCrash: "Continue after a crash or a restart",
    outageHours: "Hours to wait out a rate limit or an outage",
    outageHint: "With 0, the turn fails instead.",
  },
  checkpoints: {
    title: "Checkpoints",
    text: "Copies of your files, from which a turn is rewound.",
    enabled: "Keep checkpoints",
    off: "New changes to your files cannot be rewound, and Auto is no longer the usual mode.",
    maxTotalMegabytes: "Disk space, in MB",
    maxTotalMegabytesHint: "Past this, the oldest are dropped.",
    maxFileMegabytes: "Largest file, in MB",
    maxFileMegabytesHint: "A larger one is copied only at need.",
  },
  advanced: {
    title: "Advanced",
    parallel: "Let calls that only read run side by side",
    traces: "Send traces to an OpenTelemetry collector",
    tracesHint: "Its OTLP/HTTP address. Leave it empty to use the OTEL_ variables, if they are set.",
  },
  budgets: "Budgets and limits are on the usage page",
};

declare module "../../translate.ts" {
  interface Subjects {
    general: typeof general;
  }
}
