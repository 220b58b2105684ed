import type { Mode } from "../../../protocol/permission.ts";
import { drawPlan } from "../../../protocol/plan-steps.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { grantsOfKind } from "../../broker/policy/rules.ts";
import { clip } from "../../models/token-estimate.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { recallMemory } from "../../tools/memory/recall.ts";
import { SMALL_WINDOW } from "../../tools/tool.ts";
import type { Context } from "./context.ts";
import { describeHead, describeUncommitted } from "./git-state.ts";
import type { EntryBody } from "./history.ts";

const CUSTOM_TYPE = "belay.briefing";
const MOST_LISTED = 20;
/** Of the window, for the memory, and again for the checklist. */
const SHARE = 1 / 8;

interface Details {
  facts: string;
  /** Since the conversation began, or was last summarised. */
  isFirst: boolean;
}

const MODES: Record<Mode, string> = {
  default: "default. The person is asked before calls run.",
  auto_edit: "auto_edit. Edits run at once, and the person is asked before commands.",
  auto: "auto. Edits and commands in the workspace run at once.",
  yolo: "yolo. Edits and commands run at once.",
  plan: "plan. Nothing may be changed.",
};

/**
 * What differs between conversations, and within one: the date, the mode, git's state and what is lent. It comes as a
 * message, so that the system prompt stays cached, and comes again when it has changed or a summary has replaced it.
 */
export class Briefing {
  readonly #broker: RunBroker;
  readonly #context: Context;
  readonly #sandbox: Sandbox;
  /** Within a run the model sees its own changes, so only a new mode is news. */
  #checkedIn: Mode | undefined;

  constructor({ broker, context, sandbox }: { broker: RunBroker; context: Context; sandbox: Sandbox }) {
    this.#broker = broker;
    this.#context = context;
    this.#sandbox = sandbox;
  }

  async due(window: number): Promise<EntryBody[]> {
    const { run } = this.#broker;
    const { sessionMode, parent, draft } = run.conversation().extra;
    const mode = parent?.readOnly ? "plan" : sessionMode;
    const told = this.#context.messages.flatMap((message) =>
      message.role === "custom" && message.customType === CUSTOM_TYPE ? (Object(message.details) as Details) : [],
    );
    const isFirst = !told.some((details) => details.isFirst);
    if (!isFirst && this.#checkedIn === mode) return [];

    const boundary = this.#broker.boundary();
    const head = describeHead(boundary);
    const facts = [
      `Date: ${today()}`,
      `Mode: ${draft && !parent && mode !== "plan" ? "a draft. Edits and commands in it run at once." : MODES[mode]}`,
      ...this.#lent(boundary, window),
      ...head,
    ].join("\n");
    if (!isFirst && told.at(-1)?.facts === facts) {
      this.#checkedIn = mode;
      return [];
    }

    const looksAtFiles = isFirst && head.length > 0 && !this.#broker.resources.declined;
    const uncommitted = looksAtFiles ? await describeUncommitted(this.#sandbox, boundary, run.signal) : [];
    const lasting = isFirst ? this.#lasting().map((text) => clip(text, window * SHARE, "[…]")) : [];
    const content = ["<environment>", facts, ...uncommitted, "</environment>", ...lasting].join("\n");
    return [{ type: "custom_message", customType: CUSTOM_TYPE, content, display: false, details: { facts, isFirst } }];
  }

  /** What no summary may take away: the memory, and a checklist that is not done. */
  #lasting(): string[] {
    const { run, parts } = this.#broker;
    const messages = parts.store.messages.pathTo(run.conversation().state.lastMessageId);
    const plan = messages
      .flatMap(({ type, content }) => (type === "notice" && content.plan ? [content.plan] : []))
      .at(-1);
    const isOpen = plan?.some(({ status }) => status !== "completed");
    const checklist =
      plan && isOpen ? `Your checklist, as you last set it with update_plan. ${drawPlan(plan)}` : undefined;
    return [recallMemory(parts, run), checklist].filter((text) => text !== undefined);
  }

  #lent({ own, folders, writable, lent, variables }: Boundary, window: number): string[] {
    const { run, resources } = this.#broker;
    const byRule = this.#broker.rules().filter(({ tool, decision }) => tool === "host" && decision === "allow");
    const hosts = [...grantsOfKind(this.#broker.granted(), "host"), ...byRule.flatMap(({ match }) => match ?? [])];
    const readable = lent.filter((path) => !writable.includes(path) && !resources.readable.includes(path));

    return [
      ...(run.rights.attended ? [] : ["Nobody can answer questions or approvals in this turn."]),
      ...(window > SMALL_WINDOW ? [`Temporary files: ${own.scratch}`] : []),
      ...listed("You may also work in", [...folders.slice(1), ...writable.filter((path) => !folders.includes(path))]),
      ...listed("You may also read", readable),
      ...listed("Allowed hosts", run.conversation().extra.network ? ["every public host", ...hosts] : hosts),
      ...listed("Commands get the variables", variables),
    ];
  }
}

/** With no time of day, which would be news in every turn. */
function today(): string {
  const now = new Date();
  const twoDigits = (number: number): string => String(number).padStart(2, "0");
  const weekday = now.toDateString().slice(0, 3);
  return `${now.getFullYear()}-${twoDigits(now.getMonth() + 1)}-${twoDigits(now.getDate())} (${weekday})`;
}

function listed(heading: string, items: string[]): string[] {
  const all = [...new Set(items)];
  const more = all.length > MOST_LISTED ? ` and ${all.length - MOST_LISTED} more` : "";
  return all.length > 0 ? [`${heading}: ${all.slice(0, MOST_LISTED).join(", ")}${more}`] : [];
}
