import type { Conversation } from "../../../protocol/conversations.ts";
import type { Grouping } from "../../state/sidebar.ts";
import { pickedFolder } from "../../views/folder.ts";

export type Heading =
  | { kind: "waiting" | "pinned" | "own" | "today" | "yesterday" | "week" }
  | { kind: "folder"; path: string }
  | { kind: "month"; year: number; month: number };

export interface Group {
  key: string;
  heading: Heading;
  conversations: Conversation[];
}

/** The latest first. Running ones lead in a fixed order, so that they do not swap places with every step. */
export function byRecency(conversations: Conversation[]): Conversation[] {
  const running = (conversation: Conversation): number => Number(conversation.status === "running");
  const time = (each: Conversation): number => (running(each) ? each.createdAt : each.updatedAt);
  return conversations.toSorted((one, other) => running(other) - running(one) || time(other) - time(one));
}

/** The pinned come first, and stay in the order in which they were made. */
export function groupConversations(conversations: Conversation[], grouping: Grouping, now: Date): Group[] {
  const headingOf = grouping === "folder" ? folderHeading : dayHeadings(now);
  const pinned = conversations.filter(({ extra }) => extra.pinned);
  pinned.sort((one, other) => other.createdAt - one.createdAt);

  const groups = new Map<string, Group>();
  for (const conversation of [...pinned, ...byRecency(conversations.filter(({ extra }) => !extra.pinned))]) {
    const heading: Heading = conversation.extra.pinned ? { kind: "pinned" } : headingOf(conversation);
    const key = Object.values(heading).join();
    const group = groups.get(key) ?? { key, heading, conversations: [] };
    group.conversations.push(conversation);
    groups.set(key, group);
  }
  return [...groups.values()];
}

function folderHeading({ extra }: Conversation): Heading {
  const path = pickedFolder(extra);
  return path ? { kind: "folder", path } : { kind: "own" };
}

function dayHeadings(now: Date): (conversation: Conversation) => Heading {
  const midnight = (daysAgo: number): number =>
    new Date(now.getFullYear(), now.getMonth(), now.getDate() - daysAgo).getTime();
  const [today, yesterday, week] = [midnight(0), midnight(1), midnight(7)];

  return ({ updatedAt, status }) => {
    if (updatedAt >= today || status === "running") return { kind: "today" };
    if (updatedAt >= yesterday) return { kind: "yesterday" };
    if (updatedAt >= week) return { kind: "week" };

    const date = new Date(updatedAt);
    return { kind: "month", year: date.getFullYear(), month: date.getMonth() };
  };
}
