import { create } from "zustand";

/** Counts the answers given in this window, so that all that depends on trust is loaded again. */
export const useTrustRevision = create<number>()(() => 0);

export function noteTrustChange(): void {
  useTrustRevision.setState((revision) => revision + 1);
}
