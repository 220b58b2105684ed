import { expect, test } from "vitest";
import { decodeText } from "../../src/host/base/text.ts";

test.each([
  ["UTF-8", "c3a9 0a efbfbd"],
  ["UTF-8 with a mark", "efbbbf c3a9 0a efbfbd"],
  ["UTF-16 LE", "fffe e900 0a00 fdff"],
  ["UTF-16 BE", "feff 00e9 000a fffd"],
])("text in %s is read whole, even a replacement character of its own", (_, hex) => {
  expect(decodeText(Buffer.from(hex.replaceAll(" ", ""), "hex"))).toBe("é\n\ufffd");
});

test("half a character at the end is refused, unless the text may have been cut", () => {
  const cut = Buffer.from("a\n李").subarray(0, -1);
  expect(() => decodeText(cut)).toThrow("is not UTF-8 text (line 2)");
  expect(decodeText(cut, { mayBeCut: true })).toBe("a\n");
});
