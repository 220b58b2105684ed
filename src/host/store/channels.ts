import type { ChannelType, DeliveryState } from "../../protocol/channels.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { InboxKind } from "../../protocol/inbox.ts";
import type { Phrased } from "../../protocol/phrases/fill.ts";
import { Queries } from "./database.ts";

export interface Person {
  user: string;
  chat: string;
  name: string;
}

/** What Belay knows of a channel besides its settings. */
export interface ChannelState {
  type: ChannelType;
  /** `since` is by the service's clock. */
  person?: Person & { since: number };
  pairing?: { code: string; expiresAt: number };
  /** The conversation that a plain message goes to. */
  current?: ConversationId;
  /** Set while sending fails. Nothing is tried before `retryAt`. */
  outage?: { failures: number; at: number; retryAt: number; cause: string } & Phrased;
}

/** Only `title` is all Belay's own words. */
export interface Notice {
  title: string;
  name?: string;
  text?: string;
  /** Replaces `text` where strangers may read. */
  brief?: string;
}

/** Its id is random, and means something only together with the row that holds it. */
export interface Button {
  id: string;
  label: string;
  answer: string;
}

export interface NewDelivery {
  channel: string;
  /** A channel carries each key once. */
  key: string;
  conversationId?: ConversationId | null;
  itemId?: string;
  kind: InboxKind | "reply";
  notice: Notice;
  buttons: Button[];
  /** Whether it is sent even after its item has left the inbox. */
  isOwed: boolean;
  /** Whether it first gives the person the channel's delay, to see the item in Belay. */
  isDelayed: boolean;
}

export interface Delivery extends Omit<NewDelivery, "isDelayed"> {
  id: string;
  /** An earlier try ended with no answer, so it may have arrived. */
  mayRepeat: boolean;
}

/** What the paired person wrote or pressed. */
export interface Incoming {
  text?: string;
  button?: string;
  /** The service's id of the message that it replies to. */
  replyTo?: string;
}

export class ChannelRows extends Queries {
  names(): string[] {
    return this.database.all<{ name: string }>("SELECT name FROM channels").map(({ name }) => name);
  }

  get(name: string): ChannelState | undefined {
    const row = this.database.get<{ data: string }>("SELECT data FROM channels WHERE name = ?", name);
    return row && JSON.parse(row.data);
  }

  add(name: string, type: ChannelType): void {
    this.database.run("INSERT INTO channels VALUES (?, ?)", name, JSON.stringify({ type }));
  }

  change(name: string, change: Partial<ChannelState>): void {
    this.database.transaction(() => {
      const data = JSON.stringify({ ...this.get(name), ...change });
      this.database.run("UPDATE channels SET data = ? WHERE name = ?", data, name);
    });
  }

  /** What it was still to send gets the state `unsent`. No button of its messages works any more. */
  remove(name: string, unsent: DeliveryState): void {
    const state = "iif(state = 'waiting', ?, state)";
    this.database.transaction(() => {
      const sql = `UPDATE deliveries SET state = ${state}, notice = NULL, buttons = '[]', remote_id = NULL WHERE channel = ?`;
      this.database.run(sql, unsent, name);
      this.database.run("UPDATE incoming SET data = NULL WHERE channel = ?", name);
      this.database.run("DELETE FROM channels WHERE name = ?", name);
    });
  }
}

/** The ledger of what channels send. A row's text is kept only until it is settled. */
export class DeliveryRows extends Queries {
  /** What became of the conversation's latest notice on each channel. */
  ofConversation(id: ConversationId): { channel: string; state: DeliveryState }[] {
    const sql = `SELECT channel, state, max(seq) FROM deliveries
      WHERE conversation_id = ? AND kind NOT IN ('reply', 'old') GROUP BY channel`;
    return this.database
      .all<{ channel: string; state: DeliveryState }>(sql, id)
      .map(({ channel, state }) => ({ channel, state }));
  }

  has(channel: string, key: string): boolean {
    return this.database.get("SELECT 1 FROM deliveries WHERE channel = ? AND key = ?", channel, key) !== undefined;
  }

  add({ channel, key, conversationId, itemId, kind, notice, buttons, isOwed, isDelayed }: NewDelivery): void {
    this.database.run(
      `INSERT OR IGNORE INTO deliveries
        (id, channel, key, conversation_id, item_id, kind, state, notice, buttons, is_owed, at, is_delayed)
        VALUES (?, ?, ?, (SELECT id FROM conversations WHERE id = ?), ?, ?, 'waiting', ?, ?, ?, ?, ?)`,
      ...[crypto.randomUUID(), channel, key, conversationId ?? null, itemId ?? null, kind],
      ...[JSON.stringify(notice), JSON.stringify(buttons), Number(isOwed), Date.now(), Number(isDelayed)],
    );
  }

  /** Notes an item that is older than the channel, so that it is never sent. */
  passOver(channel: string, key: string, conversationId: ConversationId | null): void {
    const sql = `INSERT OR IGNORE INTO deliveries (id, channel, key, conversation_id, kind, state, at)
      VALUES (?, ?, ?, ?, 'old', 'skipped', ?)`;
    this.database.run(sql, crypto.randomUUID(), channel, key, conversationId, Date.now());
  }

  /** One from the future, after the clock was set back, is due as well. */
  nextDue(channel: string, now: number, delayMs: number): Delivery | undefined {
    const isDue = "NOT (is_delayed AND ? - at BETWEEN 0 AND ? - 1)";
    return this.#find(`state = 'waiting' AND channel = ? AND ${isDue}`, channel, now, delayMs);
  }

  withButton(channel: string, buttonId: string): Delivery | undefined {
    const clause = "channel = ? AND EXISTS (SELECT 1 FROM json_each(buttons) WHERE value ->> 'id' = ?)";
    return this.#find(clause, channel, buttonId);
  }

  sentAs(channel: string, remoteId: string): Delivery | undefined {
    return this.#find("channel = ? AND remote_id = ?", channel, remoteId);
  }

  setMayRepeat(id: string, mayRepeat: boolean): void {
    this.database.run("UPDATE deliveries SET may_repeat = ? WHERE id = ?", Number(mayRepeat), id);
  }

  settle(id: string, state: DeliveryState, remoteId?: string): void {
    const sql = "UPDATE deliveries SET state = ?, remote_id = ?, settled_at = ?, notice = NULL WHERE id = ?";
    this.database.run(sql, state, remoteId ?? null, Date.now(), id);
  }

  tally(channel: string): { waiting: number; lastSentAt?: number } {
    const sql = `SELECT count(*) FILTER (WHERE state = 'waiting') AS waiting,
      max(settled_at) FILTER (WHERE state = 'sent') AS last FROM deliveries WHERE channel = ?`;
    const row = this.database.get<{ waiting: number; last: number | null }>(sql, channel);
    return { waiting: row?.waiting ?? 0, lastSentAt: row?.last ?? undefined };
  }

  #find(clause: string, ...values: (string | number)[]): Delivery | undefined {
    const row = this.database.get<{ data: string }>(
      `SELECT json_object(
        'id', id, 'channel', channel, 'key', key, 'conversationId', conversation_id, 'itemId', coalesce(item_id, ''),
        'kind', kind, 'notice', json(coalesce(notice, '{"title":""}')), 'buttons', json(buttons),
        'isOwed', json(iif(is_owed, 'true', 'false')), 'mayRepeat', json(iif(may_repeat, 'true', 'false'))
      ) AS data FROM deliveries WHERE ${clause} ORDER BY seq LIMIT 1`,
      ...values,
    );
    return row && JSON.parse(row.data);
  }
}

/** Messages from channels. Once one is taken only its key stays, by which a redelivery is known. */
export class IncomingRows extends Queries {
  /** With no `message`, it is taken already. */
  add(channel: string, key: string, message?: Incoming): void {
    const sql = "INSERT OR IGNORE INTO incoming (id, channel, key, data) VALUES (?, ?, ?, ?)";
    this.database.run(sql, crypto.randomUUID(), channel, key, message ? JSON.stringify(message) : null);
  }

  next(channel: string): (Incoming & { id: string }) | undefined {
    const sql = "SELECT id, data FROM incoming WHERE data IS NOT NULL AND channel = ? ORDER BY seq LIMIT 1";
    const row = this.database.get<{ id: string; data: string }>(sql, channel);
    return row && { ...JSON.parse(row.data), id: row.id };
  }

  markTaken(id: string): void {
    this.database.run("UPDATE incoming SET data = NULL WHERE id = ?", id);
  }
}
