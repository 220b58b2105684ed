import { expect, test } from "vitest";
import { readCommandLine } from "../../src/client/settings/mcp/command-line.ts";

test("a command that is pasted from a server's page keeps its variables and its quoted words", () => {
  expect(readCommandLine(`TEAM="a b" TOKEN=$MINE npx -y db \\ 'my notes' level=2`)).toEqual({
    command: "npx",
    args: ["-y", "db", "my notes", "level=2"],
    env: { TEAM: "a b", TOKEN: `\${MINE}` },
  });
});
