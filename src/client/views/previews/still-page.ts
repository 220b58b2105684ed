import DOMPurify from "dompurify";
import { getEncoding } from "encoding-sniffer/sniffer";
import { randomId } from "../../state/connection/identity.ts";

const ACTIVE = "script:not([type*=json i]), iframe, object, embed, [href^='javascript:' i]";
const ABSOLUTE_PATH = /^\/(?![/\\])/;

// A browser connects ahead of time for a `<link>`, and for a link under the pointer, whatever the policy says.
DOMPurify.addHook("afterSanitizeAttributes", (element) => {
  if (element.matches("link")) {
    element.setAttribute("rel", element.matches("[rel~=stylesheet]:not([rel~=alternate])") ? "stylesheet" : "");
  }
  if (!element.matches("a, area")) return;

  const target = element.getAttribute("href") ?? element.getAttribute("xlink:href");
  for (const name of ["href", "xlink:href"]) element.removeAttribute(name);
  if (target === null) return;

  // In this frame, a bare `#part` would be relative to the base. Other links are followed by frame.js.
  const isInPage = target.startsWith("#");
  element.setAttribute("href", `about:srcdoc${isInPage ? target : "#"}`);
  if (!isInPage) element.setAttribute("data-link", target);
});

export interface StillPage {
  /** For a frame's `srcdoc`. It inherits the app's policy, which allows no other address than Belay's. */
  markup: string;
  /** Whether the file has anything to run. */
  hasScripts: boolean;
}

/** The page with its styles and pictures, and nothing that runs or connects. `root` serves "/", and `address` the page. */
export function stillPage(bytes: Uint8Array, { root, address }: { root: string; address: string }): StillPage {
  const source = new TextDecoder(getEncoding(bytes, { defaultEncoding: "utf-8" })).decode(bytes);
  // A document that was parsed this way loads nothing.
  const page = new DOMParser().parseFromString(source, "text/html");
  const hasScripts = [...page.querySelectorAll("*")].some(
    (element) => element.matches(ACTIVE) || element.getAttributeNames().some((name) => name.startsWith("on")),
  );

  for (const name of ["src", "href"]) {
    for (const element of page.querySelectorAll(`[${name}^="/"]`)) {
      const path = element.getAttribute(name) ?? "";
      if (ABSOLUTE_PATH.test(path)) element.setAttribute(name, root + path);
    }
  }

  const nonce = randomId();
  const preamble = [
    `<!doctype html><meta http-equiv="Content-Security-Policy" content="script-src 'nonce-${nonce}'; connect-src 'none'">`,
    `<base href="${address}"><script nonce="${nonce}" src="/preview/frame.js"></script>`,
  ];
  const options = { WHOLE_DOCUMENT: true, ADD_TAGS: ["link"], FORBID_ATTR: ["action"] };
  return { markup: preamble.join("") + DOMPurify.sanitize(page.documentElement.outerHTML, options), hasScripts };
}
