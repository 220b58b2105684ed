import { z } from "zod";
import { type Tool, ToolError } from "../tool.ts";
import { type Change, planChange, Text } from "./change.ts";
import { codecOf, EncodingName, isAscii, looksBinary, NAME_THE_ENCODING } from "./encoding.ts";
import { FilePath, showName } from "./names.ts";
import { type Edit, replaceText } from "./replace.ts";

const Args = z.strictObject({
  path: FilePath,
  edits: z
    .array(
      z.strictObject({
        oldText: Text.min(1).describe("Text that occurs exactly once in the file"),
        newText: Text.describe("What takes its place"),
      }),
    )
    .min(1)
    .max(1000),
  encoding: EncodingName.optional(),
});
type Args = z.infer<typeof Args>;

export const editTool: Tool<Args> = {
  name: "edit",
  category: "edit",
  description:
    "Replace exact text in a file. Every oldText is looked for in the file as it is now, must occur once, and must not overlap another. All edits are made, or none. Put all changes to one file in one call. Write line ends as \\n: the file keeps its own.",
  parameters: Args,
  short: { description: "Replace exact text in a file. Each oldText must occur once.", parameters: ["path", "edits"] },
  describe: ({ path }) => showName(path),
  plan: (args, { boundary }) => planChange(args.path, boundary, "Edited", (bytes, name) => edit(bytes, name, args)),
};

async function edit(bytes: Buffer | undefined, name: string, { edits, encoding }: Args): Promise<Change> {
  if (!bytes) throw new ToolError(`${name} does not exist. Create it with write.`);

  const codec = await codecOf(bytes, encoding);
  if (looksBinary(bytes, codec)) {
    throw new ToolError(
      `${name} is binary, UTF-32, or UTF-16 without a byte-order mark. If it is text, pass "encoding".`,
    );
  }

  if (codec.preserves(bytes)) {
    const before = codec.decode(bytes);
    const after = replaceText(before, edits);
    return { bytes: codec.encode(after), before, after, notes: [] };
  }
  if (codec.name === "utf-8") return editAscii(bytes, name, edits);
  throw new ToolError(`${name} has bytes that would not survive being saved as ${codec.name}. Nothing was changed.`);
}

/** ASCII is stored alike in UTF-8 and the legacy encodings, so it can be replaced without knowing which one this is. */
function editAscii(bytes: Buffer, name: string, edits: Edit[]): Change {
  function refuse(cause: string): never {
    throw new ToolError(`${name} is not valid UTF-8, and ${cause}. ${NAME_THE_ENCODING} Nothing was changed.`);
  }

  if (!edits.every(({ oldText, newText }) => isAscii(oldText + newText))) refuse("the edit is not plain ASCII");

  const edited = replaceText(bytes.toString("latin1"), edits, (before, first) => {
    // In GBK, Big5 and Shift-JIS, a byte from "0" upwards can be the second half of a character.
    if (!isAscii(before) && first >= "0") refuse("the match may begin in the middle of a character");
  });
  const result = Buffer.from(edited, "latin1");
  const notes = ["The file is not valid UTF-8; its other bytes are kept as they are."];
  return { bytes: result, before: bytes.toString(), after: result.toString(), notes };
}
