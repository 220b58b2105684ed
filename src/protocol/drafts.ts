import { z } from "zod";
import { FileChange, FileDiff, Uncovered } from "./changes.ts";
import { ConversationId } from "./ids.ts";

/** What a conversation's draft is a copy of. It is fixed when the conversation is created, or its plan approved. */
export const DraftOrigin = z.object({
  folder: z.string().describe("The person's folder, to which it is applied"),
  within: ConversationId.optional().describe("The conversation whose draft stands in for that folder"),
  copy: z.string().optional().describe("Where the agent finds it, if it cannot be shown at the folder's own path"),
});
export type DraftOrigin = z.infer<typeof DraftOrigin>;

/** The work in a draft that is not applied, as it stood after the last run, apply or discard. */
export const DraftState = z.object({
  files: z.int(),
  additions: z.int(),
  deletions: z.int(),
  canUndo: z.boolean().describe("Whether there is an apply to take back"),
  appliedInTurn: z.int().optional().describe("The turn that this apply followed"),
  unfinished: z.boolean().optional().describe("An apply was cut short. The next one finishes it"),
  discarded: z.boolean().optional().describe("Its work was dropped, and it has changed nothing since"),
  commits: z.boolean().optional().describe("It changes no file, but the agent has committed or switched branch in it"),
  tooLarge: z.boolean().optional().describe("It has changed a file that is too large for checkpoints, and so to apply"),
});
export type DraftState = z.infer<typeof DraftState>;

export const Draft = DraftState.extend({
  id: ConversationId.describe("Its conversation's"),
  name: z.string(),
  folder: DraftOrigin.shape.folder,
  agent: z.string(),
  model: z.string(),
  running: z.boolean(),
  createdAt: z.number(),
  updatedAt: z.number(),
});
export type Draft = z.infer<typeof Draft>;

export const DraftFile = FileChange.extend({
  path: z.string().describe("From the draft's folder"),
  renamedFrom: z.string().optional().describe("The file that it was moved from, which is not listed itself"),
  merge: z
    .enum(["clean", "merged", "conflict"])
    .describe("merged: you changed it too, and both changes fit. conflict: applying leaves it as it is"),
  protected: z.boolean().optional().describe("It can make code run later. It is applied only with `allowProtected`"),
});
export type DraftFile = z.infer<typeof DraftFile>;

export const DraftReview = Draft.extend({
  changes: z.array(DraftFile).describe("At most the first 2,000"),
  uncovered: z.array(Uncovered).describe("What the draft changed and an apply does not bring along"),
  fingerprint: z.string().describe("Of the draft's changes as shown"),
});
export type DraftReview = z.infer<typeof DraftReview>;

export const DraftDiff = FileDiff.extend({
  oldMode: z.int().optional().describe("Its permission bits before, if it was a file"),
  mode: z.int().optional().describe("Those in the draft, if it is a file there"),
  yours: FileDiff.optional().describe("What was done to the same file in the folder meanwhile"),
});
export type DraftDiff = z.infer<typeof DraftDiff>;

export const DraftPatch = z.array(
  z.object({
    path: z.string(),
    text: z.string().describe("As `git diff` writes it. Empty for what git does not keep, such as an empty folder"),
    isWhole: z.boolean().describe("False if it only names a file whose content has changed"),
  }),
);
export type DraftPatch = z.infer<typeof DraftPatch>;

const Path = z.string().min(1).max(4096);

export const ApplyRequest = z.strictObject({
  files: z
    .array(
      z.strictObject({
        path: Path.describe("A changed file, or a folder for all that is in it"),
        hunks: z.array(z.int().min(1)).min(1).optional().describe("Those of its patch, counted from 1. Absent: all"),
      }),
    )
    .min(1)
    .optional()
    .describe("Absent: everything"),
  fingerprint: z.string().optional().describe("From the review. The apply is refused if the draft has changed since"),
  allowProtected: z.boolean().optional(),
});
export type ApplyRequest = z.infer<typeof ApplyRequest>;

export const ApplyResult = z.object({
  applied: z.array(z.string()),
  conflicts: z.array(z.string()).describe("Unchanged in the folder, and still in the draft"),
  left: z.array(Uncovered).describe("Protected files, and files that could not be written"),
  remaining: z.int().describe("Files that the draft still has changes to"),
});
export type ApplyResult = z.infer<typeof ApplyResult>;

export const LineComment = z.strictObject({
  path: Path,
  line: z.int().min(1),
  fromLine: z.int().min(1).optional().describe("The first of several lines, of which `line` is the last"),
  side: z.enum(["old", "new"]).optional().describe("old: a line that the draft removed. new if absent"),
  text: z.string().trim().min(1).max(10_000),
});
export type LineComment = z.infer<typeof LineComment>;

export const DraftComments = z.strictObject({
  id: z.string().min(1).max(100).optional().describe("Sending the same id again has no further effect"),
  comments: z.array(LineComment).min(1).max(200),
  text: z.string().max(100_000).optional().describe("Said before the comments"),
});
export type DraftComments = z.infer<typeof DraftComments>;
