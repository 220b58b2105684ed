import { expect, test } from "vitest";
import { explainBlocks } from "../../src/host/tools/bash/notes.ts";

test("a skill's script is not said to be hidden, though the rest of Belay's home is", () => {
  const boundary = {
    userHome: "/u",
    workspace: "/w",
    folders: ["/w"],
    toolchains: () => [],
    variable: () => undefined,
    hidden: ["/b"],
    denials: [],
    lent: ["/b/skills/tidy"],
    own: { root: "/b/conversations/1" },
  };
  const notes = (script) => explainBlocks({ script, boundary, granted: [] } as never, "", false);

  expect(notes("sh /b/skills/tidy/scripts/run.sh")).toEqual([]);
  expect(notes("ls /b/skills")).toEqual([expect.stringContaining("/b is hidden")]);
});
