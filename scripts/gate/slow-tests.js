export const WINDOW_TESTS = "test/desktop/windows.test.ts";

/** They take long, or need large downloads. Each has a step in the release gate, and `npm test` leaves it out. */
export const SLOW_TESTS = [
  "test/agents/long-task.test.ts",
  "test/agents/real-agents.test.ts",
  "test/agents/real-aionrs.test.ts",
  "test/browser/accessibility.test.ts",
  "test/browser/agents.test.ts",
  "test/browser/channels.test.ts",
  "test/browser/chinese.test.ts",
  "test/browser/html-preview.test.ts",
  "test/browser/opencode.test.ts",
  "test/browser/rendering.test.ts",
  "test/browser/review.test.ts",
  "test/browser/settings.test.ts",
  "test/browser/small-screens.test.ts",
  "test/channels/real-ntfy.test.ts",
  "test/channels/recovery.test.ts",
  "test/checkpoints/reftable.test.ts",
  "test/cli/screen.test.ts",
  "test/documents/old-formats.test.ts",
  "test/drafts/lasting.test.ts",
  "test/mcp/real.test.ts",
  "test/extensions/packages.test.ts",
  "test/extensions/reach.test.ts",
  "test/office/cells.test.ts",
  "test/office/figures.test.ts",
  "test/office/libreoffice.test.ts",
  "test/office/make.test.ts",
  "test/recovery/crash.test.ts",
  "test/recovery/left-cards.test.ts",
  "test/release/stored-conversations.test.ts",
  "test/release/tutorial.test.ts",
  "test/sandbox/add-on-sockets.test.ts",
  "test/setup/checkout.test.ts",
  "test/setup/package.test.ts",
  "test/subagents/page.test.ts",
  "test/subagents/real-agents.test.ts",
  "test/subagents/recovery.test.ts",
  "test/toolchains/real.test.ts",
  "test/tools/browser-boundary.test.ts",
  WINDOW_TESTS,
];

/**
 * A slow file runs only when an argument names it, or the folder that it is in.
 * @param {string} file
 * @param {string[]} args
 * @returns {boolean}
 */
export function isNamed(file, args) {
  return args.some((arg) => /^test\/./.test(arg) && file.startsWith(arg));
}
