const SHORTEST_SECRET = 4;

/** Also where it is spelled as in an address or in JSON. */
export function hideKey(text: string, key: string | undefined, mark = "[key]"): string {
  if (!key || key.length < SHORTEST_SECRET) return text;
  const spellings = [key, encodeURIComponent(key), JSON.stringify(key).slice(1, -1), key.replaceAll("/", "\\/")];
  return spellings.reduce((hidden, spelling) => hidden.replaceAll(spelling, mark), text);
}
