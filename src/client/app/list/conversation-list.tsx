import { Calendar, Folder, Hand, MessagesSquare, Pin } from "lucide-react";
import { type ReactNode, useDeferredValue, useMemo, useState } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { useHost } from "../../state/host.ts";
import { useOpenId } from "../../state/navigation.ts";
import { shortPath } from "../../state/short-path.ts";
import { useListLook } from "../../state/sidebar.ts";
import { language, t } from "../../text/translate.ts";
import { useFolderNames } from "../../views/known-folders.ts";
import { ConversationLink } from "./conversation-link.tsx";
import { type Group, groupConversations, type Heading } from "./groups.ts";

const FIRST_GROUPS = 10;
const FIRST_IN_GROUP = 8;
const STEP = 50;
const WAITING: Heading = { kind: "waiting" };
const ICONS: Partial<Record<Heading["kind"], typeof Pin>> = {
  waiting: Hand,
  pinned: Pin,
  folder: Folder,
  own: MessagesSquare,
};

export const ENTRY = "flex h-8 w-full items-center gap-2 rounded-lg px-2.5 text-sm hover:bg-hover pointer-coarse:h-11";

/** Draws the head of each group only, so its cost does not grow with the number of conversations. */
export function ConversationList({ archive }: { archive: boolean }): ReactNode {
  const conversations = useDeferredValue(useHost((host) => host.conversations));
  const failure = useHost((host) => host.failure);
  const grouping = useListLook((look) => look.grouping);
  const openId = useOpenId();

  const groups = useMemo(() => {
    const all = conversations ?? [];
    // One that is at work may need the person, so archiving does not hide it yet.
    const belongs = (one: Conversation): boolean =>
      archive ? one.extra.archived === true : !one.extra.archived || isLive(one);
    const listed = groupConversations(all.filter(belongs), grouping, new Date());
    const waiting = all.filter((one) => !belongs(one) && isWaiting(one));
    return waiting.length > 0 ? [{ key: "waiting", heading: WAITING, conversations: waiting }, ...listed] : listed;
  }, [conversations, grouping, archive]);

  const mustShow = (one: Conversation): boolean => one.id === openId || isLive(one);
  const { shown, more } = useHead(groups, FIRST_GROUPS, (group) => group.conversations.some(mustShow));

  if (!conversations) return failure ? <FailureNotice failure={failure} /> : <Loading />;
  if (groups.length === 0) {
    return <p className="px-2.5 text-faint text-sm">{t(archive ? "list.emptyArchive" : "list.empty")}</p>;
  }

  return (
    <>
      {shown.map((group) => (
        <Section key={group.key} group={group} mustShow={mustShow} />
      ))}
      {more}
    </>
  );
}

function isWaiting({ state }: Conversation): boolean {
  return state.waiting + state.unresolved > 0;
}

function isLive(conversation: Conversation): boolean {
  return conversation.status === "running" || conversation.state.waiting > 0;
}

function Section({ group, mustShow }: { group: Group; mustShow(conversation: Conversation): boolean }): ReactNode {
  const { heading, conversations } = group;
  const { shown, more } = useHead(conversations, heading.kind === "pinned" ? STEP : FIRST_IN_GROUP, mustShow);
  const openId = useOpenId();
  const Icon = ICONS[heading.kind] ?? Calendar;
  const name = nameOf(heading, useFolderNames());

  return (
    <section>
      <h2
        title={heading.kind === "folder" ? shortPath(heading.path) : undefined}
        className="flex items-center gap-2 px-2.5 pb-1 font-medium text-faint text-xs"
      >
        <Icon className="size-3.5" />
        <span className="truncate">{name}</span>
      </h2>
      <ul aria-label={name} className="space-y-px">
        {shown.map((each) => (
          <ConversationLink key={each.id} conversation={each} current={each.id === openId} />
        ))}
      </ul>
      {more}
    </section>
  );
}

/** The first few items and those that must be seen, with the button that shows more. */
function useHead<Item>(
  items: Item[],
  first: number,
  mustShow: (item: Item) => boolean,
): { shown: Item[]; more: ReactNode } {
  const [limit, setLimit] = useState(first);
  const shown = items.filter((item, index) => index < limit || mustShow(item));
  const hidden = items.length - shown.length;

  const more = hidden > 0 && (
    <button type="button" className={`${ENTRY} pl-8 text-faint hover:text-ink`} onClick={() => setLimit(limit + STEP)}>
      {t("list.more", { count: Math.min(hidden, STEP) })}
    </button>
  );
  return { shown, more };
}

function nameOf(heading: Heading, nameFolder: (folder: string) => string): string {
  switch (heading.kind) {
    case "folder":
      return nameFolder(heading.path);
    case "waiting":
      return t("list.mark.waiting");
    case "own":
      return t("list.noFolder");
    case "month":
      return new Date(heading.year, heading.month).toLocaleDateString(language, { year: "numeric", month: "long" });
    default:
      return t(`list.group.${heading.kind}`);
  }
}
