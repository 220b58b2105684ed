import { Autocomplete } from "@base-ui/react/autocomplete";
import { Dialog } from "@base-ui/react/dialog";
import { Search, X } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import type { Snippet } from "../../../protocol/library.ts";
import { IconButton, Spinner } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty } from "../../controls/placeholders.tsx";
import { useHost } from "../../state/host.ts";
import { closeOverlay, useOpenConversation } from "../../state/navigation.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { byRecency } from "../list/groups.ts";
import { type Entry, type Section, sectionsOf } from "./entries.ts";
import { Keys } from "./keys.tsx";
import { useSearch } from "./use-search.ts";

const MAX_QUERY_CHARS = 200;

/** One field for actions, conversations and the text of every message. */
export function Palette(): ReactNode {
  const [query, setQuery] = useState("");
  const search = useSearch(query.trim());

  // As they were when it opened: a run that goes on must not move what the person is about to pick.
  const loaded = useHost((host) => host.conversations?.length);
  // biome-ignore lint/correctness/useExhaustiveDependencies: it only says when to look again
  const conversations = useMemo(() => byRecency(useHost.getState().conversations ?? []), [loaded]);
  const sections = sectionsOf(search, conversations, useOpenConversation());

  return (
    <Dialog.Root open onOpenChange={closeOverlay}>
      <Dialog.Portal>
        <Dialog.Backdrop className="fixed inset-0 bg-scrim" />
        <Dialog.Popup
          data-modal
          aria-label={t("palette.shortcut.palette")}
          className="popup fixed top-2 left-1/2 flex h-[min(32rem,100dvh-1rem)] w-160 -translate-x-1/2 flex-col sm:top-[10dvh] sm:max-h-[84dvh]"
        >
          <Autocomplete.Root
            inline
            open
            items={sections}
            filter={null}
            autoHighlight="always"
            keepHighlight
            value={query}
            onValueChange={(text, { reason }) => reason !== "item-press" && setQuery(text)}
            itemToStringValue={(entry: Entry) => entry.label}
          >
            <div className="flex shrink-0 items-center gap-2.5 border-b pr-2 pl-4">
              <span className="flex w-4 justify-center">
                {search.busy ? <Spinner /> : <Search className="text-faint" />}
              </span>
              <Autocomplete.Input
                autoFocus
                aria-label={t("palette.placeholder")}
                placeholder={t("palette.placeholder")}
                maxLength={MAX_QUERY_CHARS}
                className="h-12 min-w-0 flex-1 outline-none pointer-coarse:text-[16px]"
              />
              <IconButton label={t("common.close")} onClick={closeOverlay}>
                <X />
              </IconButton>
            </div>

            <Autocomplete.List
              aria-label={t("palette.results")}
              className="min-h-0 scroll-py-8 overflow-y-auto p-1.5 empty:p-0"
            >
              {(section: Section) => <Rows key={section.name} section={section} />}
            </Autocomplete.List>
            <Autocomplete.Status className="shrink-0 p-3 empty:p-0">
              <FailureNotice failure={search.failure} />
              {sections.length === 0 && !search.busy && !search.failure && (
                <Empty text={t("palette.nothing", { text: search.text })} />
              )}
            </Autocomplete.Status>
          </Autocomplete.Root>
        </Dialog.Popup>
      </Dialog.Portal>
    </Dialog.Root>
  );
}

function Rows({ section: { name, items } }: { section: Section }): ReactNode {
  return (
    <Autocomplete.Group items={items}>
      <Autocomplete.GroupLabel className="px-2.5 pt-2 pb-1 font-medium text-faint text-xs">
        {t(`palette.section.${name}`)}
      </Autocomplete.GroupLabel>
      <Autocomplete.Collection>{(entry: Entry) => <Row key={entry.id} entry={entry} />}</Autocomplete.Collection>
    </Autocomplete.Group>
  );
}

function Row({ entry }: { entry: Entry }): ReactNode {
  const { Icon, label, detail, keys, snippet, keepsOpen, run } = entry;

  function pick(): void {
    if (!keepsOpen) closeOverlay();
    // The dialog first gives the focus back, so that an action can move it on.
    setTimeout(run);
  }

  return (
    <Autocomplete.Item value={entry} onClick={pick} className="option items-start gap-2.5">
      <Icon className="mt-0.5 text-muted" />
      <div className="min-w-0 flex-1">
        <div className="flex items-center justify-between gap-3">
          <span className="truncate">{label}</span>
          {detail && <span className="max-w-1/2 shrink-0 truncate text-muted text-xs">{detail}</span>}
          {keys && (
            <span aria-hidden className="pointer-coarse:hidden">
              <Keys keys={keys} />
            </span>
          )}
        </div>
        {snippet && <Marked snippet={snippet} />}
      </div>
    </Autocomplete.Item>
  );
}

function Marked({ snippet: { text, ranges } }: { snippet: Snippet }): ReactNode {
  return (
    <p className="line-clamp-3 text-muted wrap-anywhere">
      {ranges.map(({ start, end }, index) => (
        <span key={start}>
          {defuse(text.slice(ranges[index - 1]?.end ?? 0, start))}
          <mark className="rounded-sm bg-accent-soft font-semibold text-accent">{defuse(text.slice(start, end))}</mark>
        </span>
      ))}
      {defuse(text.slice(ranges.at(-1)?.end ?? 0))}
    </p>
  );
}
