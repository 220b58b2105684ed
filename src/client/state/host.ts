import { create } from "zustand";
import type { Status } from "../../protocol/api.ts";
import type { Conversation } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { RouteInfo } from "../../protocol/models.ts";
import type { Subject } from "../../protocol/socket.ts";
import type { Ability } from "../../protocol/status.ts";
import { call, failureOf } from "./connection/api.ts";

interface HostState {
  connection: "connecting" | "open" | "lost";
  /** How many times the socket has opened. */
  connections: number;
  status?: Status;
  conversations?: Conversation[];
  /** Those deleted while this page was open. */
  deleted: ConversationId[];
  /** How often the host has said that each has changed. */
  revisions: Partial<Record<Subject, number>>;
  /** Why the status or the list could not be fetched. */
  failure?: Failure;
}

type ListChange = (conversations: Conversation[]) => Conversation[];

export const useHost = create<HostState>(() => ({
  connection: "connecting",
  connections: 0,
  deleted: [],
  revisions: {},
}));

const LIST_PAGE = 200;
const CATALOGUE_POLL_MS = 1000;
let nextLook: ReturnType<typeof setTimeout> | undefined;

/** For each fetch of the list under way, the changes that came meanwhile and that its reply may lack. */
const overtaking = new Set<ListChange[]>();

/** Runs that are over but whose end could not be stored, by when their conversation was last written. */
const faulted = new Map<ConversationId, number>();

/** While this is false nothing is known about runs, so nothing may look busy. */
export function useOnline(): boolean {
  return useHost(({ connection }) => connection !== "lost");
}

export function useAbility(ability: Ability, agent: string | undefined): boolean {
  return useHost(({ status }) => status?.agents.find(({ id }) => id === agent)?.abilities.includes(ability) ?? false);
}

export function isUsable(route: RouteInfo): boolean {
  return route.enabled && !route.problem && route.models.length > 0;
}

export async function refreshStatus(): Promise<void> {
  try {
    const status = await call("getStatus");
    useHost.setState({ status });

    clearTimeout(nextLook);
    if (status.routes.some(({ loading }) => loading)) nextLook = setTimeout(refreshStatus, CATALOGUE_POLL_MS);
  } catch (error) {
    useHost.setState({ failure: failureOf(error) });
  }
}

export async function refreshHost(): Promise<void> {
  useHost.setState({ failure: undefined });
  await Promise.all([refreshStatus(), refreshList()]);
}

export function putConversation(conversation: Conversation): void {
  changeList((list) =>
    list.some(({ id }) => id === conversation.id)
      ? list.map((known) => (known.id === conversation.id ? conversation : known))
      : [conversation, ...list],
  );
}

/** The store goes on saying that it runs, until it can be written again. */
export function markFaulted(conversationId: ConversationId): void {
  const conversation = useHost.getState().conversations?.find(({ id }) => id === conversationId);
  if (conversation) faulted.set(conversationId, conversation.updatedAt);
  changeList((list) => list.map(withFault));
}

function withFault(conversation: Conversation): Conversation {
  const { id, status, updatedAt } = conversation;
  return status === "running" && faulted.get(id) === updatedAt ? { ...conversation, status: "error" } : conversation;
}

export function dropConversation(conversationId: ConversationId): void {
  changeList((list) => list.filter(({ id }) => id !== conversationId));
  useHost.setState(({ deleted }) => ({ deleted: [...deleted, conversationId] }));
}

async function refreshList(): Promise<void> {
  const changes: ListChange[] = [];
  overtaking.add(changes);
  try {
    const fetched: Conversation[] = [];
    for (let isLast = false; !isLast; ) {
      const page = await call("listConversations", { query: { before: fetched.at(-1)?.updatedAt, limit: LIST_PAGE } });
      fetched.push(...page.map(withFault));
      isLast = page.length < LIST_PAGE;

      // The latest are shown at once. A list that is on screen stays until all of the new one is there.
      if (isLast || !useHost.getState().conversations) {
        useHost.setState({ conversations: changes.reduce((list, change) => change(list), [...fetched]) });
      }
    }
  } catch (error) {
    useHost.setState({ failure: failureOf(error) });
  } finally {
    overtaking.delete(changes);
  }
}

function changeList(change: ListChange): void {
  for (const changes of overtaking) changes.push(change);
  useHost.setState(({ conversations }) => ({ conversations: conversations && change(conversations) }));
}
