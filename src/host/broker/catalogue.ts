import type { Tool, ToolSpec } from "../tools/tool.ts";

/** One server's tools, whose names all begin with `prefix`. */
export interface ToolSource {
  prefix: string;
  tools: Tool[];
}

/** Tools that can come and go during a run, and can be too many to offer at once. */
export interface Catalogue {
  find(name: string): Tool | undefined;
  /** All of them, for an agent that chooses by itself what its model is offered. */
  sources(): ToolSource[];
  /** Those to offer now, at most `count`. */
  offer(contextWindow: number, count: number): ToolSpec[];
  /** Whether `offer` has ever given this one. */
  hasOffered(name: string): boolean;
  /** Hears what a reply calls, and gives those of them that a search could have found. */
  use(called: string[], offered: string[]): ToolSpec[];
}
