import type { ExtensionUIContext, ExtensionUIDialogOptions } from "@earendil-works/pi-coding-agent";
import type { Dialog, DialogAnswer } from "../../protocol/extensions.ts";
import type { Link } from "./link.ts";

/** Adds the dialogs that the page and the terminal can show to `silent`, whose widgets, footers and such do nothing. */
export function withDialogs(silent: ExtensionUIContext, link: Link): ExtensionUIContext {
  async function ask(
    { kind, title, text = "", options = [] }: Pick<Dialog, "kind" | "title"> & Partial<Dialog>,
    { signal, timeout }: ExtensionUIDialogOptions = {},
  ): Promise<DialogAnswer> {
    if (signal?.aborted) return null;

    const id = crypto.randomUUID();
    signal?.addEventListener("abort", () => link.send(link.host.request("withdraw", id)), { once: true });
    return link.host.request("ask", {
      id,
      extension: link.culprit,
      kind,
      title,
      text,
      options,
      timeoutMs: timeout || undefined,
    });
  }

  const asText = (answer: DialogAnswer): string | undefined => (typeof answer === "string" ? answer : undefined);

  return {
    ...silent,
    confirm: async (title, text, limits) => (await ask({ kind: "confirm", title, text }, limits)) === true,
    select: (title, options, limits) => ask({ kind: "select", title, options }, limits).then(asText),
    input: (title, text, limits) => ask({ kind: "input", title, text }, limits).then(asText),
    editor: (title, text) => ask({ kind: "editor", title, text }).then(asText),
    notify: (text, type = "info") =>
      link.remark({ kind: "notice", level: type === "info" ? "info" : "warning", text: `${link.culprit}: ${text}` }),
    async custom<Result>() {
      link.fault("tried to draw a terminal screen of its own, which Belay cannot show.");
      return undefined as Result;
    },
  };
}
