import { Play, Square } from "lucide-react";
import { memo, type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import type { Failure } from "../../../protocol/failure.ts";
import { Button, buttonClass } from "../../controls/button.tsx";
import { FailureNotice, Strip } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { call, failureOf } from "../../state/connection/api.ts";
import { openFile } from "../../state/open-file.ts";
import { t } from "../../text/translate.ts";
import { localPath } from "../markdown/file-link.tsx";
import type { Content } from "./content.ts";
import { Footnote } from "./parts.tsx";
import { stillPage } from "./still-page.ts";

/** Never the app's origin, popups, downloads or the top window. Forms fire their events, and the policy sends none. */
const RUNNING = "allow-scripts allow-forms allow-modals allow-pointer-lock";
const OUTSIDE_PROTOCOLS = ["http:", "https:", "mailto:"];

/**
 * Not every browser can keep a script from WebRTC, or from connecting ahead of time. So the page's own scripts wait
 * for a click, which counts for the file as it was then.
 */
export default memo(function HtmlView({ content }: { content: Content }): ReactNode {
  const [allowed, allow] = useState<Content>();
  const running = allowed === content;

  // Each run has a key of its own, which ends with it.
  return (
    <Preview
      key={String(running)}
      content={content}
      running={running}
      toggle={() => allow(running ? undefined : content)}
    />
  );
});

interface PreviewProps {
  content: Content;
  running: boolean;
  toggle(): void;
}

function Preview({ content, running, toggle }: PreviewProps): ReactNode {
  const { root, failure } = useRoot(content);
  if (failure) {
    return (
      <div className="p-3">
        <FailureNotice failure={failure} />
      </div>
    );
  }

  return root ? <Frame key={root} root={root} content={content} running={running} toggle={toggle} /> : <Loading />;
}

/** The address under which the host serves the conversation's files, for as long as this content is shown. */
function useRoot(content: Content): { root?: string; failure?: Failure } {
  const [state, setState] = useState<{ content?: Content; root?: string; failure?: Failure }>({});

  useEffect(() => {
    let current = true;
    const opening = call("openPreview", { params: { conversationId: content.conversationId } });
    opening.then(
      ({ key }) => current && setState({ content, root: `${location.origin}/preview/${key}` }),
      (error) => current && setState({ content, failure: failureOf(error) }),
    );
    return () => {
      current = false;
      // A key that cannot be handed back runs out, or has gone with its server.
      opening.then(({ key }) => call("closePreview", { params: { key } })).catch(() => {});
    };
  }, [content]);

  return state.content === content ? state : {};
}

function Frame({ root, content: { name, path, bytes }, running, toggle }: PreviewProps & { root: string }): ReactNode {
  const address = root + path.split("/").map(encodeURIComponent).join("/");
  const still = useMemo(
    () => (running ? undefined : stillPage(bytes, { root, address })),
    [running, bytes, root, address],
  );
  const frame = useRef<HTMLIFrameElement>(null);
  const [outside, setOutside] = useState<string>();

  // The page's scripts can say the same, so a message opens nothing outside by itself.
  useEffect(() => {
    function follow({ source, data }: MessageEvent): void {
      const url = source === frame.current?.contentWindow && typeof data?.link === "string" && URL.parse(data.link);
      if (!url) return;

      const file = url.href.startsWith(`${root}/`) && localPath(url.href.slice(root.length), "");
      if (file) openFile(file.endsWith("/") ? `${file}index.html` : file);
      else if (OUTSIDE_PROTOCOLS.includes(url.protocol) && url.origin !== location.origin) setOutside(url.href);
    }

    addEventListener("message", follow);
    return () => removeEventListener("message", follow);
  }, [root]);

  return (
    <>
      {(!still || still.hasScripts) && (
        <div className="border-b p-2">
          <Strip text={t(still ? "files.html.waiting" : "files.html.running")}>
            <Button onClick={toggle}>
              {still ? <Play /> : <Square />}
              {t(still ? "files.html.run" : "files.html.stop")}
            </Button>
          </Strip>
        </div>
      )}
      <iframe
        ref={frame}
        title={name}
        {...(still ? { sandbox: "allow-scripts", srcDoc: still.markup } : { sandbox: RUNNING, src: address })}
        className="scheme-light min-h-0 flex-1 bg-[#fff]"
      />
      {outside && (
        <div role="status" className="max-h-40 shrink-0 overflow-y-auto border-t p-2 wrap-anywhere">
          <Strip text={t("files.html.outside", { address: outside })}>
            <a href={outside} target="_blank" rel="noreferrer" className={buttonClass()}>
              {t("files.html.follow")}
            </a>
          </Strip>
        </div>
      )}
      <Footnote notes={[t("files.html.isolated")]} />
    </>
  );
}
