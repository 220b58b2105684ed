import type { Alert } from "../../protocol/alerts.ts";

/** Only the native desktop window has it. */
export const nativeAlert = (globalThis as { belayAlert?: (alert: Alert) => void }).belayAlert;
