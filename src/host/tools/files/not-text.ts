import { join } from "node:path";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { ToolError } from "../tool.ts";
import { showName } from "./names.ts";

const REPLACE = `belay-office replace FILE "old words" "new words"`;
const SET = `belay-office set FILE '{"Sheet1!B2": 42}'`;

/** By the extensions of what each is right for. `.dot` and `.pot` are missing, as Graphviz and gettext have them too. */
const WAYS: [extensions: string, source: string, made: string, change: string][] = [
  ["docx docm dotx dotm doc odt ott pdf", "notes.md", "docx", REPLACE],
  ["xlsx xlsm xlsb xltx xltm xls ods ots", "table.csv", "xlsx", SET],
  ["pptx pptm potx potm ppsx ppsm ppt pps odp otp", "slides.md", "pptx", REPLACE],
];

/** Text under such a name makes a file that no program opens, or ruins one that did. */
export function refuseDocument(path: string, { programs }: Boundary): void {
  const extension = /\.(\w+)[.\s]*$/.exec(path)?.[1]?.toLowerCase() ?? "";
  const way = WAYS.find(([extensions]) => extensions.split(" ").includes(extension));
  if (!way) return;

  const [, source, made, change] = way;
  const skill = programs.find((folder) => folder.endsWith(join("office", "bin")));
  const refusal = `Nothing was written: ${showName(path)} is not a text file, and would not open.`;
  if (!skill) throw new ToolError(`${refusal} Make or change it with a program that knows the format.`);

  const further =
    extension === made
      ? `To change an existing one, run: ${change}`
      : `Then, with LibreOffice: soffice --headless --convert-to ${extension} FILE.${made}`;
  const steps = [
    `${refusal} To make one, write the content to ${source}, then run: belay-office make ${source} FILE.${made}`,
    further,
    `More is in ${join(skill, "..", "SKILL.md")}`,
  ];
  throw new ToolError(steps.join("\n"));
}
