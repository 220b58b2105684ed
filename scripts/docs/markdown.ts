/** A page's blocks. Those that are empty are left out. */
export type Blocks = (string | undefined | false)[];

export function page(title: string, source: string, blocks: Blocks): string {
  const notice = `<!-- Written by \`npm run docs\` from ${source}. Edit that, not this page. -->`;
  return `${[notice, `# ${title}`, ...blocks].filter(Boolean).join("\n\n")}\n`;
}

/** The last cell of a row says what it means, and `findBlanks` reports an empty one. */
export function table(head: string[], rows: string[][]): string | undefined {
  if (rows.length === 0) return undefined;

  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [head, head.map(() => "---"), ...rows].map(line).join("\n");
}

export function code(text: string): string {
  return `\`${text}\``;
}

export function codeList(words: readonly unknown[]): string {
  return words.map((word) => code(String(word))).join(", ");
}

export function fence(language: string, text: string): string {
  return `\`\`\`${language}\n${text}\n\`\`\``;
}

/** A description is plain text, as `--help` and the OpenAPI document show it, but for what it has in backticks. */
export function prose(text = ""): string {
  return text
    .replace(/\s*\n\s*/g, " ")
    .replace(/`[^`]+`|(?<![\w-])(--[a-z][a-z-]*)|([*<\\~$[])/g, (whole, option, sign) => {
      if (option) return code(option);
      return sign ? `\\${sign}` : whole;
    });
}

/** For the terminal's descriptions, which begin in lower case. */
export function capitalised(text: string): string {
  return prose(text.charAt(0).toUpperCase() + text.slice(1));
}
