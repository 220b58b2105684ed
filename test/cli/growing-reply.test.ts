import { expect, test } from "vitest";
import { drawMarkdown, GrowingReply } from "../../src/cli/chat/screen/markdown.ts";

const REPLY = `# Title

Some **bold** text, 中文 and [a link][1].

1. One

2. Two
   \`\`\`sh
   nested
   \`\`\`

\`\`\`ts
const a = 1;

\tconst b = "\`\`";
\`\`\`
\`\`\`
\`\`\`
Straight after.

| A | B |
| - | - |
| 1 | a much wider cell |

[1]: https://example.com/one

\`\`\`py
never closed
`;

test.each([1, 2, 3, 7, 20, 64])("a reply that comes %i characters at a time is printed as it is when whole", (size) => {
  const reply = new GrowingReply();
  const printed = [];
  for (let end = size; end < REPLY.length; end += size)
    printed.push(...reply.advance(REPLY.slice(0, end), 40, false).final);
  expect(printed).toContain("const a = 1;");
  printed.push(...reply.advance(REPLY, 40, true).final);

  expect(printed).toEqual(drawMarkdown(REPLY, 40));
  expect(printed.join("\n")).toContain("https://example.com/one");
});

test("a reply that is nested too deeply for the parser is printed as it is written", () => {
  const text = `${">".repeat(20_000)}end`;
  expect(drawMarkdown(text, 80).join("")).toBe(text);
});

test("a paragraph that is full of marks is printed as it is written, and a long list keeps its emphasis", () => {
  for (const text of [`${"*".repeat(4500)}a${"*".repeat(4500)}`, "_a_,".repeat(2000)]) {
    expect(drawMarkdown(text, 80).join("")).toBe(text);
  }
  expect(drawMarkdown("- **a**\n".repeat(500), 80).join("")).not.toContain("*");
});
