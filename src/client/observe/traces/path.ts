/** For a conversation, run or correlation id. It leads to the waterfall or, outside a run, to the log's records. */
export function tracePath(id: string): string {
  return `/trace/${encodeURIComponent(id)}`;
}
