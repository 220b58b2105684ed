import type { Home } from "../base/home.ts";
import type { JobTable } from "../sandbox/jobs.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { Store } from "../store/store.ts";
import { askTool } from "./ask.ts";
import { bashTool } from "./bash/bash.ts";
import { jobsTool } from "./bash/jobs.ts";
import { browserTool } from "./browser/browser.ts";
import { fetchTool } from "./fetch.ts";
import { editTool } from "./files/edit.ts";
import { findTool } from "./files/find.ts";
import { grepTool } from "./files/grep.ts";
import { lsTool } from "./files/ls.ts";
import { readTool } from "./files/read.ts";
import { writeTool } from "./files/write.ts";
import { memoryTool } from "./memory/tool.ts";
import { searchHistoryTool } from "./search-history.ts";
import { taskTool } from "./task.ts";
import { type Tool, type ToolSpec, toolSpecs } from "./tool.ts";
import { updatePlanTool } from "./update-plan.ts";
import { webSearchTool } from "./web-search/tool.ts";
import type { WebSearch } from "./web-search/web-search.ts";

/** What the host has for its tools. Each is handed only what it uses. */
export interface ToolServices {
  env: NodeJS.ProcessEnv;
  version: string;
  distFolder: string;
  sandbox: Sandbox;
  jobs: JobTable;
  home: Home;
  store: Store;
  webSearch: WebSearch;
  /** Only in the server's own turns. A terminal's variables and flags are gone once its turn is over. */
  canWake?: boolean;
}

/** Belay's own tools by name, in the order in which a model is offered them. A new tool is one line here. */
export const TOOLS: Record<string, (services: ToolServices) => Tool> = {
  read: () => readTool,
  write: () => writeTool,
  edit: () => editTool,
  grep: () => grepTool,
  find: () => findTool,
  ls: () => lsTool,
  bash: ({ sandbox, jobs, canWake }) => bashTool(sandbox, jobs, canWake),
  jobs: ({ jobs }) => jobsTool(jobs),
  fetch: ({ env, version, jobs }) => fetchTool({ env, version, jobs }),
  browser: ({ env, sandbox, distFolder, jobs }) => browserTool({ env, sandbox, distFolder, jobs }),
  web_search: ({ webSearch }) => webSearchTool(webSearch),
  update_plan: () => updatePlanTool,
  ask: () => askTool,
  memory: ({ home, store }) => memoryTool(home, store),
  search_history: ({ store }) => searchHistoryTool(store),
};

/** With `task`, which each run is given by its team. */
export function toolNames(): string[] {
  return [...Object.keys(TOOLS), "task"];
}

export function createTools(services: ToolServices): Tool[] {
  return Object.entries(TOOLS).map(([name, create]) => {
    const tool = create(services);
    if (tool.name !== name) throw new Error(`The tool ${tool.name} is registered as ${name}.`);
    return tool;
  });
}

/** All tools, to be described and never run. So no service is needed. */
export function idleTools(): Tool[] {
  const unused = { sandbox: { status: {} } } as ToolServices;
  const task = taskTool(() => Promise.reject(new Error("This tool is only described.")));
  return [...createTools(unused), task];
}

/** What a run would offer a model with this window, for a request whose calls nobody runs. */
export function describeTools(contextWindow: number): ToolSpec[] {
  return toolSpecs(idleTools(), contextWindow);
}
