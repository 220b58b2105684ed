export const panel = {
  label: "Side panel",
  toggle: "Show or hide the side panel",
  close: "Close the panel",
  tab: {
    draft: "Draft",
    changes: "Changes",
    files: "Files",
    audit: "Audit",
    jobs: "Jobs",
    team: "Team",
    usage: "Usage",
    trace: "Trace",
  },
  audit: {
    none: "Nothing has been asked for yet. Each call is listed here, with who decided and how it ended.",
    turn: "Turn {{turn}}",
    request: "A model request failed: {{reason}}",
    job: "Background job: {{end}}",
    run: {
      failed: "The turn failed",
      stopped: "The turn was stopped",
      interrupted: "The turn was interrupted",
      paused: "The turn was paused",
      steered: "A steering message took over",
    },
    inactive: "Rewound out of the conversation",
  },
  hosts: {
    title: "Hosts",
    traffic: "{{sent}} sent, {{received}} received",
    refused_one: "Refused once",
    refused_other: "Refused {{count}} times",
  },
  jobs: {
    none: "No background jobs. A command that keeps running, such as a dev server, is listed here.",
    count_one: "{{count}} job",
    count_other: "{{count}} jobs",
    status: { running: "Running", exited: "Ended", stopped: "Stopped", interrupted: "Ended with Belay" },
    exitCode: "Exit code {{exitCode}}",
    wakes: "The agent goes on when it ends",
    started: "Started at {{time}}",
    stop: "Stop the job",
    open: "Open port {{port}} at {{address}}",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    panel: typeof panel;
  }
}
