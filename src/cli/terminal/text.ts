import { hex } from "../../protocol/visible-text.ts";

export { exact, exactLine, prose, proseLine, shorten } from "../../protocol/visible-text.ts";

const RAW_IN_JSON = /[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g;

/** Parses to the same value as plain JSON would. */
export function jsonLine(value: unknown): string {
  return `${JSON.stringify(value).replace(RAW_IN_JSON, (character) => `\\u${hex(character)}`)}\n`;
}
