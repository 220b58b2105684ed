import { create } from "zustand";
import { persist } from "zustand/middleware";
import { nativeAlert } from "../../state/native.ts";

export const useNotifications = create(persist(() => ({ wanted: true }), { name: "belay.notifications" }));

/** Browsers keep notifications from a plain-HTTP page on another device. */
export function readPermission(): NotificationPermission | "unavailable" {
  if (nativeAlert) return "granted";
  return isSecureContext && "Notification" in window ? Notification.permission : "unavailable";
}
