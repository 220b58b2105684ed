export const palette = {
  placeholder: "Search messages, conversations and actions",
  results: "Results",
  nothing: "Nothing has “{{text}}”. Every word must occur in the same message.",
  more: "More messages",
  otherBranch: "Other branch",
  setting: "Settings: {{name}}",
  tab: "Side panel: {{name}}",
  theme: "Theme: {{name}}",
  language: "Language: {{name}}",
  section: { conversations: "Conversations", actions: "Actions", current: "This conversation", messages: "Messages" },
  shortcut: {
    palette: "Search and actions",
    new: "New conversation",
    previous: "Previous conversation",
    next: "Next conversation",
    approval: "Go to the waiting approval",
    message: "Go to the message field",
    sidebar: "Show or hide the list",
    panel: "Show or hide the side panel",
    help: "Keyboard shortcuts",
    send: "Send, or queue during a turn",
    steer: "Steer the turn",
    recall: "Recall your last message",
    newLine: "New line",
    close: "Close a dialog or the panel",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    palette: typeof palette;
  }
}
