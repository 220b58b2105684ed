/** For JSON from outside. Far deeper JSON overflows the stack of whatever walks it. */
export const MAX_NESTING = 100;

/**
 * For an entry of an agent's history, which wraps such JSON. SQLite takes over 1,000 levels for malformed, so one entry
 * that deep would make the database seem damaged.
 */
export const MAX_ENTRY_NESTING = 200;

export function isNestedTooDeeply(value: unknown, levels = MAX_NESTING): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isNestedTooDeeply(inner, levels - 1));
}
