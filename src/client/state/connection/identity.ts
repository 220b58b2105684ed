const TOKEN_KEY = "belay.token";
const WINDOW_KEY = "belay.window";

/** Moves the token out of the address, so that it is in no bookmark or screenshot. */
export function adoptToken(): void {
  const url = new URL(location.href);
  const token = url.searchParams.get("token");
  if (token === null) return;

  localStorage.setItem(TOKEN_KEY, token);
  url.searchParams.delete("token");
  history.replaceState(null, "", url);
}

/** Empty when there is none, or when what is stored could not be sent as a header. */
export function readToken(): string {
  const token = localStorage.getItem(TOKEN_KEY)?.trim() ?? "";
  return /^[!-~]+$/.test(token) ? token : "";
}

/** Stays the same across reloads of this tab, which is how the host tells a reload from a close. */
export function windowId(): string {
  const id = sessionStorage.getItem(WINDOW_KEY) ?? randomId();
  sessionStorage.setItem(WINDOW_KEY, id);
  return id;
}

/** A version 4 UUID. `crypto.randomUUID` is missing on a plain-HTTP page opened from another device. */
export function randomId(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const digits = Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return digits.replace(/(.{8})(.{4}).(.{3}).(.{3})/, "$1-$2-4$3-8$4-");
}
