export const list = {
  title: "Conversations",
  open: "Show conversations",
  new: "New conversation",
  empty: "Your conversations will be here.",
  more: "Show {{count}} more",
  actions: "Actions for {{name}}",
  rename: "Rename",
  renameTitle: "Rename the conversation",
  name: "Name",
  move: {
    action: "Folder moved…",
    title: "Where is the folder now?",
    text: "It was {{folder}}. The conversation and its rewinds go on in the new place. No file is moved.",
    others: "Also this folder’s other conversations ({{number}})",
  },
  delete: "Delete",
  deleteTitle: "Delete this conversation?",
  deleteOwn: "“{{name}}” will be deleted for good, together with its own folder and every file in it.",
  deleteShared: "“{{name}}” will be deleted for good. The files in {{folder}} stay as they are.",
  deleteAlso: "Its messages, uploads, audit trail and checkpoints go with it, so its changes can no longer be rewound.",
  deleteRunning: "Its run is stopped first.",
  search: "Search",
  options: "List options",
  pin: "Pin",
  unpin: "Unpin",
  archive: "Archive",
  unarchive: "Unarchive",
  archived: "Archived",
  isArchived: "This conversation is archived.",
  showArchive: "Show the archive",
  leaveArchive: "Leave the archive",
  emptyArchive: "Nothing is archived. Archived conversations leave the list, and search still finds them.",
  groupBy: { folder: "Group by folder", day: "Group by day" },
  group: { pinned: "Pinned", today: "Today", yesterday: "Yesterday", week: "Previous 7 days" },
  export: { markdown: "Export as Markdown", jsonl: "Export as JSONL" },
  import: {
    title: "Import a conversation",
    text: "From a JSONL file that Belay exported, or a session of Pi’s. Importing runs nothing.",
    file: "File",
    trust: "The model will read all of it, so import only what you would paste.",
    tooLarge: "This file is larger than {{limit}} MiB, the most that can be imported.",
    confirm: "Import",
  },
  waitingTitle: "({{count}}) Waiting for you",
  runningTitle: "({{count}}) Running",
  mark: { running: "Running", waiting: "Waiting for you", failed: "Failed" },
};

declare module "../translate.ts" {
  interface Subjects {
    list: typeof list;
  }
}
