export const changes = {
  label: "Changed files",
  total_one: "{{count}} file changed",
  total_other: "{{count}} files changed",
  totalRewound_one: "{{count}} change rewound",
  totalRewound_other: "{{count}} changes rewound",
  rewound: "Rewound",
  more: "{{count}} more",
  moreLines: "Show {{number}} more lines of {{hidden}}",
  withoutCopy: "No copy, so a rewind cannot put back: {{subjects}}",
  preview: "Preview",
  noNewline: "No newline at end of file",
  binary: "A binary file, or text that is not UTF-8.",
  link: "A symbolic link to {{link}}",
  metadata: "Its attributes, access lists or owner changed.",
  executable: "It can now be run.",
  mode: "Its mode changed from {{before}} to {{after}}.",
  ignored: "Ignored by git",
  history: "History removed or repacked",
  review: "Review",
  kind: { added: "New", moved: "Moved", deleted: "Deleted" },
  failed: "The checkpoint failed: changes may be missing here, and from a rewind",
  none: "No changes to show. The files that a turn changes are listed here when it ends.",
  turn: "Turn",
  option_one: "Turn {{turn}} · {{time}} · {{count}} file",
  option_other: "Turn {{turn}} · {{time}} · {{count}} files",
  unlisted: "Changes not listed here: {{count}}. A rewind covers them too.",
};

declare module "../translate.ts" {
  interface Subjects {
    changes: typeof changes;
  }
}
