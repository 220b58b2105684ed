import type { ModelInfo } from "../../protocol/models.ts";

/** With a gateway's price multiplier, where it has one. */
export function showModel({ id, name, credits }: Partial<ModelInfo> & { id: string }): string {
  return [name ?? id, credits].filter(Boolean).join(" · ");
}
