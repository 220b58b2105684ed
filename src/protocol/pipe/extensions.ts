import type { AssistantMessage } from "@earendil-works/pi-ai";
import { z } from "zod";
import { Dialog, type DialogAnswer, type Flags, Offer } from "../extensions.ts";
import { ModelCall, type ToolReply } from "./worker.ts";

export interface ExtensionSpec {
  key: string;
  name: string;
  /** The modules whose default exports are its factories. */
  entries: string[];
  /** The versions of Pi that its package.json asks for. */
  piRange?: string;
  critical: boolean;
  flags: Flags;
}

/** One extension as the worker has it, before any conflict is settled. `routes` are as it gave them, less functions. */
export const Loaded = Offer.extend({
  key: z.string(),
  routes: z.array(z.object({ name: z.string(), config: z.record(z.string(), z.unknown()) })),
  error: z.string().optional(),
  warnings: z.array(z.string()),
});
export type Loaded = z.infer<typeof Loaded>;

export const Report = z.array(Loaded);

/** An extension's code is about to run. The host's answer lets it, so that even code that spins is known by name. */
export const Entering = z.object({ id: z.int(), key: z.string(), what: z.string() });
export type Entering = z.infer<typeof Entering>;

export const Remark = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("notice"), level: z.enum(["info", "warning"]), text: z.string() }),
  z.object({ kind: z.literal("fault"), text: z.string() }),
  z.object({ kind: z.literal("stop") }),
  z.object({ kind: z.literal("reload") }),
]);
export type Remark = z.infer<typeof Remark>;

export const Asking = Dialog.extend({ timeoutMs: z.number().positive().optional() });
export type Asking = z.infer<typeof Asking>;

/** A call of a tool that comes from an extension's code, not from the model. */
export const NestedCall = z.object({ id: z.string(), name: z.string(), args: z.unknown() });
export type NestedCall = z.infer<typeof NestedCall>;

export const Completion = ModelCall.pick({ messages: true, reasoning: true, maxTokens: true });
export type Completion = z.infer<typeof Completion>;

export const Executed = z.object({ text: z.string(), isError: z.boolean() });
export type Executed = z.infer<typeof Executed>;

/** What a worker that can load extensions answers besides. It serves one session in its life. */
export type ExtendedWorkerMethods = {
  extend: { params: { extensions: ExtensionSpec[]; cwd: string }; result: Loaded[] };
  /** Runs an extension's tool, for a call that the worker has submitted and the broker has cleared. */
  execute: { params: { callId: string }; result: Executed };
};

export type ExtendedHostMethods = {
  enter: { params: Entering; result: null };
  leave: { params: number; result: null };
  /** An extension has registered something after it loaded. */
  report: { params: Loaded[]; result: null };
  remark: { params: Remark; result: null };
  ask: { params: Asking; result: DialogAnswer };
  withdraw: { params: string; result: null };
  /** `printed` is a command's output with nothing added. */
  call: { params: NestedCall; result: ToolReply & { printed: string } };
  complete: { params: Completion; result: AssistantMessage };
};
