import type { Tool, ToolSpec } from "../tools/tool.ts";

/** Tools that can come and go during a run, and can be too many to offer at once. */
export interface Catalogue {
  find(name: string): Tool | undefined;
  /** Those to offer now, at most `count`. */
  offer(contextWindow: number, count: number): ToolSpec[];
  /** Whether `offer` has ever given this one. */
  hasOffered(name: string): boolean;
  /** Hears what a reply calls, and gives those of them that a search could have found. */
  use(called: string[], offered: string[]): ToolSpec[];
}
