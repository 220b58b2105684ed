export const list = {
  title: "Conversations",
  open: "Show conversations",
  new: "New conversation",
  empty: "Your conversations will be here, grouped by folder.",
  more: "Show {{count}} more",
  actions: "Actions for {{name}}",
  rename: "Rename",
  renameTitle: "Rename the conversation",
  name: "Name",
  delete: "Delete",
  deleteTitle: "Delete this conversation?",
  deleteOwn: "“{{name}}” will be deleted for good, together with its own folder and every file in it.",
  deleteShared: "“{{name}}” will be deleted for good. The files in {{folder}} stay as they are.",
  waitingTitle: "({{count}}) Waiting for approval",
  mark: { running: "Running", waiting: "Waiting for approval", failed: "Failed" },
};

declare module "../translate.ts" {
  interface Subjects {
    list: typeof list;
  }
}
