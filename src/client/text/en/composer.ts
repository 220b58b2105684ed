export const composer = {
  message: "Message",
  send: "Send",
  queue: "Queue",
  stop: "Stop",
  reply: "Reply…",
  followUp: "Queue a follow-up…",
  tooLong: "A message can hold {{limit}} characters. Put longer text in a file, and name the file.",
  queued: "Queued",
  unqueue: "Remove from the queue",
  mode: {
    label: "Mode",
    default: { name: "Default", allows: "Asks before it reads, edits or runs anything." },
    auto_edit: { name: "Auto-Accept Edits", allows: "Reads and edits in the folder. Asks before commands." },
    yolo: { name: "YOLO", allows: "Reads, edits and runs commands without asking." },
    always: "In every mode, a write outside the folder asks.",
  },
  network: {
    label: "Network",
    none: "No network",
    on: "Commands can reach the network, and this machine’s local services.",
    off: "Commands have no network unless you allow it.",
  },
};
