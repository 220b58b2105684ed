import type { ReactNode } from "react";
import type { Source } from "../../../protocol/web-search.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";

/** Each names its host, since a page chooses its own title. */
export function Sources({ sources }: { sources: Source[] }): ReactNode {
  const links = new Map(sources.filter(({ url }) => /^https?:\/\//.test(url)).map(({ url, title }) => [url, title]));

  return (
    <ul aria-label={t("webSearch.sources")} className="mb-1.5 ml-1.75 space-y-0.5 border-l pl-4 text-sm empty:hidden">
      {[...links].map(([url, title]) => (
        <li key={url}>
          <a href={url} title={url} target="_blank" rel="noreferrer" className="group flex items-baseline gap-2">
            <span className="truncate text-accent group-hover:underline">{defuse(title)}</span>
            <span className="max-w-1/2 shrink-0 truncate text-faint text-xs">{URL.parse(url)?.host}</span>
          </a>
        </li>
      ))}
    </ul>
  );
}
