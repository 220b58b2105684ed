const LF = 0x0a;

export type PipeRecord = { kind: "record"; value: unknown } | { kind: "bad"; problem: string };

/**
 * Reads JSON Lines. Records end at LF and nowhere else: `readline` would also split at CR, U+2028 and U+2029, and has
 * no limit on length. The source is read only as fast as records are taken.
 */
export async function* readRecords(source: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<PipeRecord> {
  let pieces: Buffer[] = [];
  let bytes = 0;

  for await (const chunk of source) {
    let start = 0;
    while (start < chunk.length) {
      const lineEnd = chunk.indexOf(LF, start);
      const end = lineEnd === -1 ? chunk.length : lineEnd;
      bytes += end - start;
      if (bytes > maxBytes) pieces = [];
      else pieces.push(chunk.subarray(start, end));
      if (lineEnd === -1) break;

      if (bytes > maxBytes) yield { kind: "bad", problem: `a line of ${bytes} bytes is over the limit of ${maxBytes}` };
      else yield* parseLine(Buffer.concat(pieces).toString());
      pieces = [];
      bytes = 0;
      start = end + 1;
    }
  }

  if (bytes > 0) yield { kind: "bad", problem: `the pipe ended inside a line of ${bytes} bytes` };
}

function parseLine(line: string): PipeRecord[] {
  if (line.trim() === "") return [];
  try {
    return [{ kind: "record", value: JSON.parse(line) }];
  } catch {
    return [{ kind: "bad", problem: `a line of ${line.length} characters is not JSON` }];
  }
}
