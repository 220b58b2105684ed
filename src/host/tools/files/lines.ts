/** A lone CR ends a line only in text that has no LF. Elsewhere, as in a log with a progress bar, it is content. */
export function lineEndsIn(text: string): RegExp {
  return text.includes("\n") || !text.includes("\r") ? /\r?\n/g : /\r/g;
}

/** Text as the model sees it: every line end is LF. */
export function flatten(text: string): string {
  return text.includes("\r") ? text.replace(lineEndsIn(text), "\n") : text;
}

/** The number of the line that holds `index` of flattened text. */
export function lineAt(text: string, index: number): number {
  let line = 1;
  for (let at = text.indexOf("\n"); at !== -1 && at < index; at = text.indexOf("\n", at + 1)) line++;
  return line;
}

export function describeLineEnds(text: string): "LF" | "CRLF" | "CR" | "mixed" | undefined {
  if (!text.includes("\n")) return text.includes("\r") ? "CR" : undefined;
  if (!text.includes("\r\n")) return "LF";
  return /(?<!\r)\n/.test(text) ? "mixed" : "CRLF";
}

/** Gives `content` the line ends of `old`. Where those are mixed, a known line keeps its own, and a new one gets the usual. */
export function withLineEndsOf(old: string, content: string): string {
  const kind = describeLineEnds(old);
  if (kind === undefined || kind === "LF") return content;
  if (kind !== "mixed") return content.replace(/\r?\n/g, kind === "CR" ? "\r" : "\r\n");

  const oldLines = old.split("\n").slice(0, -1);
  const usual = oldLines.filter((line) => line.endsWith("\r")).length * 2 > oldLines.length ? "\r" : "";
  const known = Map.groupBy(oldLines.toReversed(), (line) => line.replace(/\r$/, ""));

  const lines = content.split(/\r?\n/);
  const last = lines.pop();
  return [...lines.map((line) => known.get(line)?.pop() ?? line + usual), last].join("\n");
}

/** How many characters two texts share at their start, and then at their end. */
export function sharedEnds(before: string, after: string): { start: number; end: number } {
  const shortest = Math.min(before.length, after.length);
  let start = 0;
  while (start < shortest && before[start] === after[start]) start++;
  let end = 0;
  while (end < shortest - start && before[before.length - 1 - end] === after[after.length - 1 - end]) end++;
  return { start, end };
}

/** At most `length` UTF-16 units from `start`, moved so that no character is cut in two. */
export function sliceWhole(text: string, start: number, length: number): string {
  const edge = (index: number): number => ((text.codePointAt(index - 1) ?? 0) > 0xffff ? index - 1 : index);
  return text.slice(edge(start), edge(start + length));
}
