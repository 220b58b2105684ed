import { create } from "zustand";

const KEY_PREFIX = "belay.kept.";

/** JSON, by key. Null: there is none. */
const useTexts = create<Record<string, string | null>>(() => ({}));

/**
 * State for what a person types. It outlasts its component and a reload of this window, until it is set to undefined.
 * The key says what it is typed for. Keep no secret in it.
 */
export function useKept<Value>(key: string): [Value | undefined, (value: Value | undefined) => void] {
  const json = useTexts((texts) => (key in texts ? texts[key] : sessionStorage.getItem(KEY_PREFIX + key)));
  return [json ? JSON.parse(json) : undefined, (value) => keep(key, value)];
}

export function isKept(key: string): boolean {
  return sessionStorage.getItem(KEY_PREFIX + key) !== null;
}

export function keep(key: string, value: unknown): void {
  const json = value === undefined ? null : JSON.stringify(value);
  useTexts.setState({ [key]: json });

  // First, so that an older text does not come back if the browser's storage is full.
  sessionStorage.removeItem(KEY_PREFIX + key);
  try {
    if (json) sessionStorage.setItem(KEY_PREFIX + key, json);
  } catch {
    // It is still on screen.
  }
}
