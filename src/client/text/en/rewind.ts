export const rewind = {
  open: "Rewind…",
  title: "Rewind to before turn {{turn}}",
  text: "This covers every later turn too. You can undo it, also after later turns.",
  whatLabel: "What to rewind",
  what: { both: "Both", files: "Files", conversation: "Conversation" },
  turnsAway_one: "{{count}} turn leaves the conversation.",
  turnsAway_other: "{{count}} turns leave the conversation.",
  turnsBack_one: "{{count}} turn comes back.",
  turnsBack_other: "{{count}} turns come back.",
  laterTurns_one: "{{count}} turn is left behind, on another branch.",
  laterTurns_other: "{{count}} turns are left behind, on another branch.",
  onlyFiles: "Only the files: keep the conversation as it is",
  turnsKept: "The conversation stays as it is.",
  filesKept: "No file changes.",
  action: { restore: "Restore", recreate: "Bring back", delete: "Delete", leave: "Leave alone" },
  conflict: {
    changed_since: "Someone else has changed it since",
    changed_between_calls: "Someone else changed it during the turn",
    other_run: "Another run changed it too",
    later_turn: "A later turn changed it",
  },
  diff: "What overwriting would do",
  uncertain: "May be yours",
  uncertainText:
    "Some files changed while a command ran, and Belay cannot tell whether it was the command or you. Untick any that you saved yourself.",
  overwrite: "Overwrite",
  uncovered: "What a rewind cannot undo",
  confirm: "Rewind",
  partial: "Done, but not for every file",
  failed: "The rewind did not finish",
  failedText: "The conversation is as it was. Put this right and try again, or untick these files.",
  failedTo: {
    rewind: "The rewind to before turn {{turn}} failed.",
    undo: "Undoing the rewind to before turn {{turn}} failed.",
  },
  leftCount_one: "{{count}} file left as it was.",
  leftCount_other: "{{count}} files left as they were.",
  past: "Rewinds",
  takeBack: "Take back…",
  takenBack: "Taken back.",
  itsFiles: "Earlier files…",
  dismiss: "Dismiss. It can still be undone under Changes",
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
