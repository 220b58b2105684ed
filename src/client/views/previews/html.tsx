import DOMPurify from "dompurify";
import { getEncoding } from "encoding-sniffer/sniffer";
import { memo, type ReactNode, useCallback } from "react";
import { Loading } from "../../controls/placeholders.tsx";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { localPath } from "../markdown/file-link.tsx";
import { type Content, folderOf } from "./content.ts";
import { loadEmbedded, loadImage } from "./embedded.ts";
import { Footnote } from "./parts.tsx";

/** It comes on top of the app's own policy, which the frame inherits. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const PREAMBLE = `<!doctype html><meta http-equiv="Content-Security-Policy" content="${POLICY}">`;
const MAX_EMBEDDED_FILES = 50;

// Only links within the page are kept. In this frame, a bare `#part` would be relative to the app's address.
DOMPurify.addHook("afterSanitizeAttributes", (element) => {
  if (!element.matches("a, area")) return;

  const target = element.getAttribute("href");
  for (const name of ["href", "xlink:href"]) element.removeAttribute(name);
  if (target?.startsWith("#")) element.setAttribute("href", `about:srcdoc${target}`);
});

/**
 * The sandbox takes away scripts, forms and the app's origin, and the policy every request. Neither covers the
 * connections that a browser opens ahead of time for `<link>`, frames and links, so those are removed.
 */
export default memo(function HtmlView({ content }: { content: Content }): ReactNode {
  const { name } = content;
  const { value: page } = useLoaded(useCallback(() => assemble(content), [content]));
  if (page === undefined) return <Loading />;

  return (
    <>
      <iframe title={name} sandbox="" srcDoc={PREAMBLE + page} className="scheme-light min-h-0 flex-1 bg-[#fff]" />
      <Footnote notes={[t("files.isolated")]} />
    </>
  );
});

/** Puts the style sheets and images that lie in the conversation's folders into the page, and then cleans it. */
async function assemble({ conversationId, path: own, bytes }: Content): Promise<string> {
  const source = new TextDecoder(getEncoding(bytes, { defaultEncoding: "utf-8" })).decode(bytes);
  // A document that was parsed this way loads nothing.
  const page = new DOMParser().parseFromString(source, "text/html");

  async function embed(element: Element): Promise<void> {
    const isImage = element.matches("img");
    const path = localPath(element.getAttribute(isImage ? "src" : "href") ?? "", folderOf(own));
    if (!path) return;
    if (isImage) return element.setAttribute("src", (await loadImage({ conversationId, path })) ?? "");

    // These mean the same in CSS, and cannot be taken for a tag.
    const rules = (await (await loadEmbedded({ conversationId, path }))?.text())
      ?.replace(/<(?=\d)/g, "< ")
      .replace(/<(?=[/\w!])/g, "\\3c ");
    const media = element.getAttribute("media") ?? "";
    element.replaceWith(Object.assign(page.createElement("style"), { textContent: rules, media }));
  }

  const elements = ["link[rel~=stylesheet]", "img[src]"].flatMap((kind) => [...page.querySelectorAll(kind)]);
  await Promise.allSettled(elements.slice(0, MAX_EMBEDDED_FILES).map(embed));
  return DOMPurify.sanitize(page.documentElement.outerHTML, { WHOLE_DOCUMENT: true, FORBID_ATTR: ["action"] });
}
