import { createContext, memo, type ReactNode, use } from "react";
import ReactMarkdown, { type Components } from "react-markdown";
import { hasDefinitions, splitBlocks } from "../../../protocol/markdown-blocks.ts";
import { CopyButton } from "../../controls/copy-button.tsx";
import { ErrorBoundary } from "../../controls/error-boundary.tsx";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { CodeBlock } from "./code-block.tsx";
import { FileLink, Folder, localPath } from "./file-link.tsx";
import { Formula } from "./formula.tsx";
import { Picture } from "./picture.tsx";
import { PLUGINS } from "./plugins.ts";

/** A longer block is shown as plain text: parsing it on each frame would freeze the page. */
const MAX_PARSED_CHARS = 50_000;

/** The Markdown that is being drawn. */
const Source = createContext("");

const COMPONENTS: Components = {
  a: ({ href, children }) => <OuterLink href={href}>{children}</OuterLink>,
  img: ({ src, alt }) => <Picture src={src} alt={alt} />,
  data: ({ value, className }) => <Formula tex={String(value)} display={className === "display"} />,
  code: ({ children }) => (
    <FileLink text={String(children)}>
      <code>{children}</code>
    </FileLink>
  ),
  table: ({ node, children }) => <Table position={node?.position}>{children}</Table>,
  pre: ({ node }) => {
    const code = node?.children[0];
    if (code?.type !== "element") return null;

    const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
    const language = /language-(\S+)/.exec(String(code.properties.className))?.[1] ?? "";
    return <CodeBlock text={text.replace(/\n$/, "")} language={language} settled />;
  },
};

/** Shows text that nobody vouches for: raw HTML stays text, and nothing in it is run or fetched. */
export function Markdown({ text, streaming }: { text: string; streaming: boolean }): ReactNode {
  const harmless = defuse(text);
  const blocks = splitBlocks(harmless);
  const whole = !streaming && harmless.length <= MAX_PARSED_CHARS && hasDefinitions(blocks);

  return (
    <div className="prose">
      {whole ? (
        <Prose text={harmless} />
      ) : (
        blocks.map((block) =>
          block.kind === "prose" ? (
            <Prose key={block.start} text={block.text} />
          ) : (
            <CodeBlock
              key={block.start}
              text={block.text}
              language={block.language}
              settled={block.closed || !streaming}
            />
          ),
        )
      )}
    </div>
  );
}

const Prose = memo(function Prose({ text }: { text: string }): ReactNode {
  const plain = <p>{text}</p>;
  if (text.length > MAX_PARSED_CHARS) return plain;

  // Deep enough nesting overflows the parser's stack.
  return (
    <ErrorBoundary fallback={plain}>
      <Source value={text}>
        <ReactMarkdown remarkPlugins={PLUGINS} components={COMPONENTS}>
          {text}
        </ReactMarkdown>
      </Source>
    </ErrorBoundary>
  );
});

interface TableProps {
  position?: { start: { offset?: number }; end: { offset?: number } };
  children: ReactNode;
}

function Table({ position, children }: TableProps): ReactNode {
  const source = use(Source).slice(position?.start.offset, position?.end.offset);

  return (
    <div className="group/table relative">
      <div className="overflow-x-auto rounded-lg border">
        <table>{children}</table>
      </div>
      <div className="absolute -top-5 right-1 rounded-lg border bg-surface opacity-0 group-hover/table:opacity-100 focus-within:opacity-100">
        <CopyButton text={source} label={t("conversation.copyTable")} />
      </div>
    </div>
  );
}

/** Anything but a web or mail address, or a file of the conversation's, is left as its text. */
function OuterLink({ href = "", children }: { href?: string; children: ReactNode }): ReactNode {
  const folder = use(Folder);
  if (!/^(https?:\/\/|mailto:)/i.test(href)) {
    return (
      <FileLink text={localPath(href, folder) ?? ""}>
        <span title={href || undefined}>{children}</span>
      </FileLink>
    );
  }

  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
