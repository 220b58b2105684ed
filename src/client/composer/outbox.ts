import { useFollowed } from "../state/followed.ts";
import { useHost } from "../state/host.ts";
import { changeUnsent, putBack, readUnsent, type Written } from "../state/unsent.ts";

/** By place: settles once all that this window has sent from there has been answered. */
const underWay = new Map<string, Promise<void>>();

/**
 * Empties the field at once, so that the person can type on, and sends after whatever went before. If that fails, the
 * text comes back, with any that was to follow it. A command takes no attachments, so they stay.
 */
export function sendUnsent(
  place: string,
  isMessage: boolean,
  send: (sent: Written) => Promise<unknown>,
): Promise<void> {
  const { leaving = [], offered: _, ...written } = readUnsent(place);
  const emptied = isMessage && { files: [], folders: [], reserved: undefined };
  const taken = isMessage ? written : { ...written, files: [], folders: [] };
  changeUnsent(place, { text: "", ...emptied, leaving: [...leaving, taken] });

  async function deliver(): Promise<void> {
    if (!readUnsent(place).leaving?.some(({ id }) => id === written.id)) return;
    try {
      await send(written);
      setLeaving(
        place,
        readUnsent(place).leaving?.filter(({ id }) => id !== written.id),
      );
    } catch (error) {
      takeBack(place);
      throw error;
    }
  }

  const sending = (underWay.get(place) ?? Promise.resolve()).then(deliver);
  const settled: Promise<void> = sending
    .catch(() => {})
    .then(() => {
      if (underWay.get(place) === settled) underWay.delete(place);
    });
  underWay.set(place, settled);
  return sending;
}

/** Brings back what was on its way when the page was reloaded or closed. */
export function recoverUnsent(place: string): void {
  if (!underWay.has(place)) takeBack(place);
}

function takeBack(place: string): void {
  const { leaving = [] } = readUnsent(place);
  if (leaving.length === 0) return;

  const lost = leaving.filter((written) => !hasArrived(written));
  setLeaving(place, undefined);
  if (lost.length > 0) putBack(place, lost);
}

function setLeaving(place: string, leaving: Written[] | undefined): void {
  const { id, offered } = readUnsent(place);
  changeUnsent(place, { id, offered, leaving });
}

/** Only the answer may have been lost. A first message gives its id to its conversation. */
function hasArrived({ id }: Written): boolean {
  const { messages = [], conversation } = useFollowed.getState().snapshot ?? {};
  const queue = conversation?.state.queue ?? [];
  const started = useHost.getState().conversations?.filter(({ state }) => state.turn > 0) ?? [];
  return messages.some(({ msgId }) => msgId === id) || [...queue, ...started].some((one) => one.id === id);
}
