const MAX_DESCRIPTION_LENGTH = 200;

/** A command's output, followed by what Belay has to say about it. */
export function withNotes(output: string, notes: string[]): string {
  if (notes.length === 0) return output || "[No output]";

  const remarks = notes.map((note) => `[${note}]`).join("\n");
  return `${output.trimEnd()}\n\n${remarks}`.replace(/^\n+/, "");
}

export function firstLine(command: string): string {
  const whole = command.trim();
  const [line = ""] = whole
    .slice(0, MAX_DESCRIPTION_LENGTH)
    .toWellFormed()
    .split(/[\r\n]/);
  return line.length < whole.length ? `${line} …` : line;
}
