import { type ComponentType, lazy, type ReactNode, Suspense, useCallback } from "react";
import type { FileFacts } from "../../../protocol/files.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { ErrorBoundary } from "../../controls/error-boundary.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call, request } from "../../state/connection/api.ts";
import { type Loaded, useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { type Content, fetchFile, formatSize } from "./content.ts";
import { ImageView, SvgView } from "./image.tsx";
import type { FileKind } from "./kinds.ts";
import { OfficeView } from "./office.tsx";
import { Footnote } from "./parts.tsx";
import { CodeView, DocumentView, MarkdownView } from "./text.tsx";

const MIB = 2 ** 20;

interface Viewer {
  View: ComponentType<{ content: Content }>;
  maxBytes: number;
  /** Whether the start of a larger file is worth showing. */
  partial?: boolean;
}

const VIEWERS: Record<Exclude<FileKind, "document" | "outline" | "office">, Viewer> = {
  text: { View: CodeView, maxBytes: MIB / 2, partial: true },
  markdown: { View: MarkdownView, maxBytes: MIB / 4, partial: true },
  table: { View: lazy(() => import("./table.tsx")), maxBytes: 4 * MIB, partial: true },
  html: { View: lazy(() => import("./html.tsx")), maxBytes: 5 * MIB },
  svg: { View: SvgView, maxBytes: 5 * MIB },
  image: { View: ImageView, maxBytes: 50 * MIB },
  pdf: { View: lazy(() => import("./pdf.tsx")), maxBytes: 100 * MIB },
};

interface BodyProps {
  conversationId: ConversationId;
  name: string;
  facts: FileFacts;
}

export function Body({ kind, ...props }: BodyProps & { kind: FileKind }): ReactNode {
  if (props.facts.kind === "folder") return <Empty text={t("files.folder")} />;
  if (props.facts.sizeBytes === 0) return <Empty text={t("files.empty")} />;
  if (kind === "document") return <DocumentBody View={DocumentView} {...props} />;
  if (kind === "outline") return <DocumentBody View={OfficeView} {...props} />;
  if (kind === "office") return <PagesBody {...props} />;

  const viewer = VIEWERS[kind];
  if (viewer.partial || props.facts.sizeBytes <= viewer.maxBytes) return <BytesBody viewer={viewer} {...props} />;
  return <Empty text={t("files.huge", { limit: formatSize(viewer.maxBytes) })} />;
}

function BytesBody({ conversationId, name, facts, viewer }: BodyProps & { viewer: Viewer }): ReactNode {
  const { View, maxBytes } = viewer;
  const { path, sizeBytes, modifiedAt } = facts;
  const loaded = useLoaded(
    useCallback(async (): Promise<Content> => {
      const response = await fetchFile({ conversationId, path }, maxBytes);
      return {
        conversationId,
        path,
        name,
        bytes: new Uint8Array(await response.arrayBuffer()),
        cut: sizeBytes > maxBytes,
      };
    }, [conversationId, path, name, sizeBytes, maxBytes]),
    modifiedAt,
  );
  if (!loaded.value) return <Pending loaded={loaded} />;

  return <Shown View={View} content={loaded.value} />;
}

function Shown({ View, content }: Pick<Viewer, "View"> & { content: Content }): ReactNode {
  return (
    <ErrorBoundary fallback={<Empty text={t("files.failed")} />}>
      <Suspense fallback={<Loading />}>
        <View content={content} />
      </Suspense>
    </ErrorBoundary>
  );
}

/** LibreOffice takes seconds, or may be missing, so the text stands in for the pages. */
function PagesBody(props: BodyProps): ReactNode {
  const {
    conversationId,
    name,
    facts: { path, modifiedAt },
  } = props;
  const { value, failure } = useLoaded(
    useCallback(async (): Promise<Content> => {
      const response = await request("getFilePages", { params: { conversationId }, query: { path } });
      return { conversationId, path, name, bytes: new Uint8Array(await response.arrayBuffer()), cut: false };
    }, [conversationId, path, name]),
    modifiedAt,
  );
  if (value && !failure) return <Shown View={VIEWERS.pdf.View} content={value} />;

  const state = !failure ? "drawing" : failure.code === "NO_LIBREOFFICE" ? "missing" : "failed";
  return <DocumentBody View={OfficeView} note={t(`files.pages.${state}`)} {...props} />;
}

interface DocumentProps extends BodyProps {
  View: ComponentType<{ text: string }>;
  note?: string;
}

function DocumentBody({ conversationId, facts: { path, modifiedAt }, View, note }: DocumentProps): ReactNode {
  const loaded = useLoaded(
    useCallback(() => call("getFileText", { params: { conversationId }, query: { path } }), [conversationId, path]),
    modifiedAt,
  );
  if (!loaded.value || loaded.failure) return <Pending loaded={loaded} />;

  return (
    <>
      <View text={loaded.value.text} />
      <Footnote notes={[t("files.onlyText"), loaded.value.cut && t("files.cutText"), note]} />
    </>
  );
}

function Pending({ loaded: { failure } }: { loaded: Loaded<unknown> }): ReactNode {
  if (!failure) return <Loading />;

  return (
    <div className="p-3">
      <FailureNotice failure={failure} />
    </div>
  );
}
