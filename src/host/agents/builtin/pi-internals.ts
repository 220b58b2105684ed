// Pi's pure functions over its session entries. Its one entry point would load the whole terminal program with them.
export { generateBranchSummary } from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/core/compaction/branch-summarization.js";
export {
  type CompactionPreparation,
  type CompactionResult,
  estimateProjectedContextTokens,
  generateSummary,
  prepareCompaction,
} from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/core/compaction/compaction.js";
export {
  computeFileLists,
  formatFileOperations,
  serializeConversation,
} from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/core/compaction/utils.js";
export { convertToLlm } from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/core/messages.js";
export {
  buildSessionProjection,
  type SessionEntry,
  type SessionProjection,
  sessionEntryToContextMessages,
} from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/core/session-manager.js";
export {
  buildSystemPromptSections,
  diffSystemPromptSections,
} from "../../../../node_modules/@earendil-works/pi-coding-agent/dist/core/system-prompt.js";
