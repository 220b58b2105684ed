import { navigate } from "wouter/use-browser-location";
import type { Alert } from "../../../protocol/alerts.ts";
import type { Conversation } from "../../../protocol/conversations.ts";
import { useHost } from "../../state/host.ts";
import { nativeAlert } from "../../state/native.ts";
import { conversationPath } from "../../state/navigation.ts";
import { t } from "../../text/translate.ts";
import { type News, newsOf } from "./news.ts";
import { readPermission, useNotifications } from "./permission.ts";

/** Long enough for another window to say that the person is looking at the conversation there. */
const HOLD_MS = 400;
const MAX_TITLE_CHARS = 120;

/** Tells the person of each run that ends or waits, unless its conversation is in front of them. */
export function startNotifications(): void {
  const otherWindows = new BroadcastChannel("belay.seen");
  const seen = new Map<string, string>();
  otherWindows.onmessage = ({ data }: MessageEvent<Alert>) => seen.set(data.path, data.tag);

  function announce(alert: Alert): void {
    if (document.hasFocus() && location.pathname === alert.path) otherWindows.postMessage(alert);
    else setTimeout(() => seen.get(alert.path) === alert.tag || show(alert), HOLD_MS);
  }

  useHost.subscribe(({ conversations = [] }, { conversations: earlier }) => {
    if (conversations === earlier) return;

    // Mostly one has changed, in its place.
    const replaced = earlier?.filter((each, index) => each !== conversations[index]);
    const known = new Map(replaced?.map((conversation) => [conversation.id, conversation]));

    for (const conversation of conversations) {
      const before = known.get(conversation.id);
      const news = before && newsOf(before, conversation);
      if (news) announce(describe(conversation, news));
    }
  });

  // The setting may be changed in another window.
  window.addEventListener("storage", () => useNotifications.persist.rehydrate());
}

function describe(conversation: Conversation, news: News): Alert {
  const name = conversation.name.replace(/\p{Cc}+/gu, " ");
  return {
    tag: `${conversation.id} ${conversation.updatedAt} ${news}`,
    title: name.slice(0, MAX_TITLE_CHARS).toWellFormed() || "Belay",
    body: t(`notifications.${news}`),
    path: conversationPath(conversation),
  };
}

function show(alert: Alert): void {
  if (!useNotifications.getState().wanted || readPermission() !== "granted") return;

  if (nativeAlert) {
    nativeAlert(alert);
    return;
  }

  const notification = new Notification(alert.title, { body: alert.body, tag: alert.tag, icon: "/icon.png" });
  notification.onclick = () => {
    window.focus();
    navigate(alert.path);
    notification.close();
  };
}
