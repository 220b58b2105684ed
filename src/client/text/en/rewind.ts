export const rewind = {
  open: "Rewind…",
  title: "Rewind to before turn {{turn}}",
  text: "This covers every later turn too. You can undo it until the next turn starts.",
  whatLabel: "What to rewind",
  what: { both: "Both", files: "Files", conversation: "Conversation" },
  turnsAway_one: "{{count}} turn leaves the conversation.",
  turnsAway_other: "{{count}} turns leave the conversation.",
  turnsBack_one: "{{count}} turn comes back.",
  turnsBack_other: "{{count}} turns come back.",
  turnsKept: "The conversation stays as it is.",
  filesKept: "No file changes.",
  action: { restore: "Restore", recreate: "Bring back", delete: "Delete", leave: "Leave alone" },
  conflict: {
    changed_since: "Someone else has changed it since",
    changed_between_calls: "Someone else changed it during the turn",
    other_run: "Another run changed it too",
  },
  overwrite: "Overwrite",
  uncovered: "What a rewind cannot undo",
  confirm: "Rewind",
  partial: "Done, but not for every file",
  left: "Left as they were",
  restored_one: "{{count}} file put back.",
  restored_other: "{{count}} files put back.",
  done: {
    both: "Files and conversation rewound to before turn {{turn}}.",
    files: "Files rewound to before turn {{turn}}.",
    conversation: "Conversation rewound to before turn {{turn}}.",
  },
  stale: "Check the preview below, which is new.",
  cutShort: {
    rewind: "The rewind to before turn {{turn}} has not finished, so only some files may be back.",
    undo: "Undoing the rewind has not finished. Undo it again to put the rest back.",
  },
  finish: "Finish…",
  undo: "Undo",
  undoTitle: "Undo the rewind",
  undoText: "This puts back what the rewind changed.",
  undoConfirm: "Undo the rewind",
  undone: "The rewind to before turn {{turn}} was undone.",
};

declare module "../translate.ts" {
  interface Subjects {
    rewind: typeof rewind;
  }
}
