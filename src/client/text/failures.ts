import { type TextKey, t } from "./translate.ts";

const CLASSES = `AUTH BLOCKED QUOTA RATE_LIMIT CONTEXT_WINDOW_EXCEEDED INVALID_REQUEST SERVER TIMEOUT TRANSPORT
  EMPTY_RESPONSE ENDLESS_REPLY INCOMPLETE_REPLY`.split(/\s+/);

/** A few words for a class of a provider's failures, with its HTTP status. Any other code stands for itself. */
export function nameFailure(code: string, status?: number): string {
  const name = CLASSES.includes(code) ? t(`retries.class.${code}` as TextKey) : code;
  return status ? `${name} · ${t("common.httpStatus", { status })}` : name;
}
