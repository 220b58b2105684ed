import { messageOf } from "../../protocol/failure.ts";

/** The library blames npm for everything. What the system's loader said is further down the chain of causes. */
export function explainLoadFailure(error: unknown): string {
  const messages = [];
  for (let cause = error; cause; cause = (cause as Error).cause) messages.push(messageOf(cause));
  const all = messages.join("\n");

  const glibc = all.match(/GLIBC_([\d.]+)' not found/)?.[1];
  if (glibc) return `it needs glibc ${glibc}, and this system's is older.`;

  const library = all.match(/(\S+): cannot open shared object file/)?.[1];
  if (library) return `${library} is missing (on Debian and Ubuntu, install libwebkit2gtk-4.1-0 and libxdo3).`;

  if (/Cannot find (package|module) '@webviewjs/.test(all)) {
    return "the optional package @webviewjs/webview is not installed for this system.";
  }
  return messageOf(error).replaceAll("\n", " ");
}
