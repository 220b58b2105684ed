import { stripVTControlCharacters as plain } from "node:util";
import type { AssistantMessage, Message } from "@earendil-works/pi-ai";
import type { DialogAnswer, ExtensionInfo } from "../../../protocol/extensions.ts";
import type { Asking, Completion, NestedCall, Remark } from "../../../protocol/pipe/extensions.ts";
import type { ToolReply } from "../../../protocol/pipe/worker.ts";
import { Batch } from "../../broker/batch.ts";
import type { CallRequest, RunBroker } from "../../broker/broker.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import type { Loadout } from "./loadout.ts";
import type { OwnWorker, Service } from "./own-worker.ts";
import { extensionTool } from "./tool.ts";

const MAX_NOTICES = 200;
const MAX_TEXT_CHARS = 20_000;
const MAX_PRINTED_CHARS = 10_000_000;

interface RunParts {
  scope: RunHandle;
  model: ResolvedModel;
  broker: RunBroker;
  meter: Meter;
  loadout: Loadout;
  own: OwnWorker;
}

/** Serves what extensions ask for during one run. */
export class ExtendedRun implements Service {
  readonly #parts: RunParts;
  readonly #asked = new Map<string, AbortController>();
  #asking: Promise<unknown> = Promise.resolve();
  #notices = 0;

  constructor(parts: RunParts) {
    this.#parts = parts;
    const extensions = this.#running().map(({ key, name, source, tools }) => {
      return { name, source, version: parts.loadout.versionOf(key), tools };
    });
    parts.scope.emit({ type: "extensions.loaded", extensions });
  }

  hasHook(event: string): boolean {
    return this.#parts.own.report.some(({ hooks }) => hooks.includes(event));
  }

  /** Gives a call its tool, if that is an extension's. */
  withTool(call: CallRequest): CallRequest {
    const { own } = this.#parts;
    const running = this.#running();
    if (!running.some(({ tools }) => tools.includes(call.name))) return call;

    const canChange = running.some(({ config }) => config.network || config.write.length > 0);
    return { ...call, tool: extensionTool(call.name, canChange, () => own.execute(call.id)) };
  }

  remark(remark: Remark): null {
    const { scope, loadout } = this.#parts;
    if (remark.kind === "stop") scope.end({ outcome: "stopped" });
    else if (remark.kind === "reload") loadout.parts.reload();
    else if (this.#notices++ < MAX_NOTICES) {
      const message = tidy(remark.text);
      scope.orEnd(() =>
        remark.kind === "fault"
          ? scope.warn({ layer: "extension", code: "FAILED", message, hint: hintFor(message) })
          : scope.notice(remark.level, message),
      );
    }
    return null;
  }

  ask({ timeoutMs, ...asked }: Asking): Promise<DialogAnswer> {
    const { scope, loadout } = this.#parts;
    // An editor's text goes back to the extension, so none of it may be lost.
    const text = asked.kind === "editor" ? asked.text.toWellFormed() : tidy(asked.text);
    const dialog = { ...asked, title: tidy(asked.title), text };
    const withdrawal = new AbortController();
    this.#asked.set(dialog.id, withdrawal);
    if (timeoutMs) setTimeout(() => withdrawal.abort(), Math.min(timeoutMs, 2 ** 31 - 1)).unref();

    const answer = this.#asking
      .then(() => loadout.parts.waits.ask(scope, "dialog", dialog, withdrawal.signal))
      .then((response) => response.answer ?? null);
    this.#asking = answer.catch(() => {});
    return scope.track(answer);
  }

  withdraw(id: string): null {
    this.#asked.get(id)?.abort();
    return null;
  }

  /** It gets a card of its own, and is decided like a call of the model's. */
  async call({ id, name, args }: NestedCall): Promise<ToolReply & { printed: string }> {
    const { broker, scope } = this.#parts;
    if (scope.ending) throw new Error("The turn is over.");

    let printed = "";
    const onOutput = (text: string): void => {
      if (printed.length < MAX_PRINTED_CHARS) printed += text;
    };
    const source = { msgId: crypto.randomUUID(), images: false, onOutput };
    const reply = await new Batch(broker, [this.withTool({ id, name, args })], source).submit(0, args);
    return { ...reply, printed };
  }

  async complete({ messages, ...options }: Completion): Promise<AssistantMessage> {
    const { meter, scope, model } = this.#parts;
    const question = { ...options, purpose: "nested" as const, model, messages: messages as unknown as Message[] };
    return (await scope.track(meter.ask(scope, question))).message;
  }

  #running(): ExtensionInfo[] {
    const { loadout, own } = this.#parts;
    return loadout.summarise(own.report).extensions.filter(({ config, error }) => config.enabled && !error);
  }
}

/** To an extension, what it was not granted is simply not there. */
function hintFor(fault: string): string | undefined {
  if (!/\b(ENOENT|EROFS|EACCES|ENETUNREACH|EAI_AGAIN|fetch failed)\b/.test(fault)) return undefined;
  return "An extension has no files and no network until you grant them, under Settings → Extensions.";
}

/** Extensions write for a terminal, in colour. */
function tidy(text: string): string {
  return plain(text).slice(0, MAX_TEXT_CHARS).toWellFormed();
}
