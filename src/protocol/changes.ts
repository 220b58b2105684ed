import { z } from "zod";
import { Failure } from "./failure.ts";
import { MessageId } from "./ids.ts";
import { Phrases } from "./phrases/schema.ts";

export const FileChange = z.object({
  path: z.string(),
  kind: z.enum(["added", "modified", "deleted"]),
  additions: z.int().optional().describe("Lines; absent for what is not text"),
  deletions: z.int().optional(),
  ignored: z.boolean().optional().describe("By git. These are listed last"),
  duringJob: z.boolean().optional().describe("Only in a receipt: it changed between calls, while a background job ran"),
});
export type FileChange = z.infer<typeof FileChange>;

/** Something that a rewind cannot put back, and why. */
export const Uncovered = z.object({ subject: z.string(), why: z.string(), phrases: Phrases });
export type Uncovered = z.infer<typeof Uncovered>;

/** What one run did to the conversation's folders. */
export const Changes = z.object({
  files: z.array(FileChange).describe("At most the first 200"),
  total: z.int(),
  uncovered: z.array(Uncovered),
  failure: Failure.optional().describe("The closing checkpoint failed, so the list may lack changes"),
});
export type Changes = z.infer<typeof Changes>;

export const FileDiff = z.object({
  path: z.string(),
  patch: z.string().describe("The hunks of a unified diff, with no file header"),
  note: z.string().optional().describe("What the patch does not show: binary content, a mode, a link"),
  phrases: Phrases,
  facts: z
    .object({
      binary: z.boolean(),
      link: z.string().describe("Its new target"),
      oldMode: z.int(),
      mode: z.int(),
      metadata: z.boolean().describe("Its attributes, access lists or owner changed"),
    })
    .partial()
    .optional()
    .describe("The note as data, where this says all of it"),
});
export type FileDiff = z.infer<typeof FileDiff>;

/** What commands took from a git repository. A rewind adds it again, and moves no ref. */
export const LostHistory = z.object({
  files: z.int().describe("Objects, packs and git's other files that were removed, repacked or damaged"),
  refs: z.array(z.string()).describe("The first of the branches, tags and stashes that come back"),
  totalRefs: z.int(),
});
export type LostHistory = z.infer<typeof LostHistory>;

export const RewindFile = z.object({
  path: z.string(),
  action: z.enum(["restore", "recreate", "delete"]),
  conflict: z
    .enum(["changed_since", "changed_between_calls", "other_run", "later_turn", "background", "interrupted"])
    .optional()
    .describe("Someone else changed it too. It is left alone unless it is named in `overwrite`"),
  diff: FileDiff.optional().describe("What overwriting it would do, for the first conflicts"),
  history: LostHistory.optional().describe("For a git folder"),
  uncertain: z.boolean().optional().describe("It changed while a command ran, so the change may be the person's own"),
});
export type RewindFile = z.infer<typeof RewindFile>;

export const FilePlan = z.object({
  files: z.array(RewindFile),
  uncovered: z.array(Uncovered),
  fingerprint: z.string().describe("Of the files as previewed. A rewind is refused if they have changed since"),
});
export type FilePlan = z.infer<typeof FilePlan>;

export const FileResult = z.object({
  restored: z.array(z.string()),
  left: z.array(Uncovered).describe("Conflicts and files that were kept, and files that could not be written"),
  failed: z.array(z.string()).describe("Those that could not be written. With any, the conversation stays as it was"),
});
export type FileResult = z.infer<typeof FileResult>;

export const RewindWhat = z.enum(["files", "conversation", "both"]);
export type RewindWhat = z.infer<typeof RewindWhat>;

/** Back to how things stood before a turn of the current branch, or before a rewind. */
export const RewindGoal = z.union([
  z.strictObject({
    turn: z.int().min(1),
    what: RewindWhat,
    only: z.boolean().optional().describe("Take back this turn's changes to files alone, and keep later work"),
  }),
  z.strictObject({
    undo: z.literal(true),
    id: z.string().optional().describe("A rewind's, or an undo's. Absent: the latest rewind that is not undone"),
    what: RewindWhat.optional().describe("Absent: all that it changed, or only the files of one that is undone"),
  }),
]);
export type RewindGoal = z.infer<typeof RewindGoal>;

export const RewindPreview = FilePlan.extend({
  turns: z.int().describe("How many turns would leave the conversation, or come back to it"),
  laterTurns: z.int().optional().describe("How many turns an undo would leave behind, on a branch of their own"),
  text: z.string().describe("The person's message that began the turn"),
  asOf: MessageId.nullable().describe("The conversation's last message"),
});
export type RewindPreview = z.infer<typeof RewindPreview>;

export const RewindRequest = z.strictObject({
  goal: RewindGoal,
  fingerprint: z.string().describe("From the preview"),
  asOf: MessageId.nullish().describe("From the preview. A rewind is refused if the conversation has changed since"),
  overwrite: z.array(z.string()).optional().describe("Files with a conflict that are to be rewound all the same"),
  keep: z.array(z.string()).optional().describe("Files that are to stay as they are"),
});
export type RewindRequest = z.infer<typeof RewindRequest>;

/** A rewind, or the undoing of one. Either can be undone. */
export const PastRewind = z.object({
  id: z.string(),
  kind: z.enum(["rewind", "undo"]),
  at: z.number(),
  turn: z.int(),
  what: RewindWhat,
  only: z.boolean().optional(),
  restored: z.int().describe("Files"),
  unfinished: z.boolean(),
  undone: z.boolean(),
});
export type PastRewind = z.infer<typeof PastRewind>;
