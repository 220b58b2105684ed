import { type Page, textField } from "../page.ts";
import { error, type Remark, warning } from "./remark.ts";

const NAME = /^[a-z0-9]+(-[a-z0-9]+)*$/;
const MAX_NAME_CHARS = 64;
export const MAX_DESCRIPTION_CHARS = 1024;

const SAYS_WHEN =
  /\b(when(ever)?|if|before|after|while|during|any ?time|trigger\w*|(use|used|useful|invoke|apply|applies|activate)\b[^.]{0,30}\b(for|to|on|in|with)|for (any|all|every|tasks|requests|questions))\b|[时時当當]|[用适適][于於]|[适適][用合]|触发|如果|用来/i;

/** Only English and Chinese are judged. */
const OTHER_LANGUAGE = /(?![a-z\p{sc=Han}])\p{L}|\b(und|wenn|pour|quand|para|cuando|quando|voor)\b/iu;

export function isManual(page: Page): boolean {
  return /^(true|yes)$/i.test(textField(page, "disable-model-invocation"));
}

export function checkFields(page: Page, folderName: string): Remark[] {
  if (page.mistake) return [error("BAD_FRONT_MATTER", page.mistake.line, page.mistake.message)];
  if (!page.hasFrontMatter) {
    const message = "There is no front matter. Begin with a name and a description between two lines of ---.";
    return [error("BAD_FRONT_MATTER", 1, message)];
  }
  const loose = page.forgiven && error("BAD_FRONT_MATTER", page.forgiven.line, page.forgiven.message);
  return [loose, checkName(page, folderName), checkDescription(page)].filter((remark) => remark !== undefined);
}

function checkName(page: Page, folderName: string): Remark | undefined {
  const name = textField(page, "name");
  const line = page.lines.name ?? 1;

  if (!name) return error("BAD_NAME", line, "The front matter has no name.");
  if (!NAME.test(name) || name.length > MAX_NAME_CHARS) {
    const message = `The name must be at most ${MAX_NAME_CHARS} lowercase letters, digits and single hyphens between them.`;
    return error("BAD_NAME", line, message);
  }
  if (name === folderName) return undefined;
  return warning(
    "BAD_NAME",
    line,
    `The name differs from the folder's, "${folderName}", which other agents may refuse.`,
  );
}

function checkDescription(page: Page): Remark | undefined {
  const description = textField(page, "description");
  const line = page.lines.description ?? 1;

  if (!description) return error("BAD_DESCRIPTION", line, "The front matter has no description.");
  if (description.length > MAX_DESCRIPTION_CHARS) {
    return error("BAD_DESCRIPTION", line, `The description is longer than ${MAX_DESCRIPTION_CHARS} characters.`);
  }
  if (isManual(page) || SAYS_WHEN.test(description) || OTHER_LANGUAGE.test(description)) return undefined;
  return error("BAD_DESCRIPTION", line, 'The description does not say when to use the skill. Add "Use when …".');
}
