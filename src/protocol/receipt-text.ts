import type { Check } from "./receipt.ts";

/** As in "npm test exited 1, before the last edit". The caller makes the command safe for where it goes. */
export function describeCheck(check: Check, command: string): string {
  const { result, exitCode, afterLastEdit } = check;
  const failed = exitCode === null ? "failed" : `exited ${exitCode}`;
  const unknown = exitCode === 0 ? "ran with its exit code hidden" : "ran with no known result";
  const verdict = { passed: "passed", failed, unknown }[result];
  return `${command} ${verdict}${afterLastEdit ? "" : ", before the last edit"}`;
}

export function countOf(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}
