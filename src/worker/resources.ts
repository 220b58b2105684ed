import {
  createExtensionRuntime,
  type LoadExtensionsResult,
  type ResourceLoader,
} from "@earendil-works/pi-coding-agent";
import type { SessionSetup } from "../protocol/pipe/worker.ts";

/** Gives Pi what the host sent. Pi's own loader would search the disk, and trust what it found. */
export function createResources(
  { systemPrompt, instructions }: SessionSetup,
  extensions: LoadExtensionsResult = { extensions: [], errors: [], runtime: createExtensionRuntime() },
): ResourceLoader {
  return {
    getSystemPrompt: () => systemPrompt,
    getAgentsFiles: () => ({ agentsFiles: instructions }),
    getExtensions: () => extensions,
    getSkills: () => ({ skills: [], diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getSystemPromptSource: () => undefined,
    getAppendSystemPrompt: () => [],
    getAppendSystemPromptSources: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}
