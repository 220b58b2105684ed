import DOMPurify from "dompurify";
import { getEncoding } from "encoding-sniffer/sniffer";
import { memo, type ReactNode } from "react";
import { t } from "../text/translate.ts";
import type { Content } from "./content.ts";
import { Footnote } from "./parts.tsx";

/** It comes on top of the app's own policy, which the frame inherits. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
const PREAMBLE = `<!doctype html><meta http-equiv="Content-Security-Policy" content="${POLICY}">`;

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
export default memo(function HtmlView({ content: { name, bytes } }: { content: Content }): ReactNode {
  const source = new TextDecoder(getEncoding(bytes, { defaultEncoding: "utf-8" })).decode(bytes);
  const page = DOMPurify.sanitize(source, { WHOLE_DOCUMENT: true, FORBID_ATTR: ["action"] });

  return (
    <>
      <iframe title={name} sandbox="" srcDoc={PREAMBLE + page} className="scheme-light min-h-0 flex-1 bg-[#fff]" />
      <Footnote notes={[t("files.isolated")]} />
    </>
  );
});
