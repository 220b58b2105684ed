import { Extras, type WithExtras } from "./signatures.ts";

interface CallPiece extends WithExtras {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
}

interface Delta extends WithExtras {
  content?: string | ContentPart[] | null;
  refusal?: string | null;
  reasoning_content?: string | null;
  tool_calls?: (CallPiece | null)[] | null;
  /** The form from before `tool_calls`. */
  function_call?: CallPiece["function"];
}

interface ContentPart {
  text?: string;
  thinking?: ContentPart[];
}

interface Usage {
  prompt_tokens?: number | null;
  completion_tokens?: number | null;
  total_tokens?: number | null;
  prompt_tokens_details?: { cached_tokens?: number; cache_write_tokens?: number } | null;
  /** Mistral's two other places. */
  prompt_token_details?: { cached_tokens?: number } | null;
  num_cached_tokens?: number | null;
  /** DeepSeek's and Moonshot's. */
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
  cache_read_input_tokens?: number;
  cache_creation_input_tokens?: number;
  is_byok?: boolean;
}

interface Chunk {
  usage?: Usage | null;
  x_groq?: { usage?: Usage };
  choices?: ({ delta?: Delta | null; finish_reason?: string | null; native_finish_reason?: unknown } | null)[] | null;
}

interface Call {
  /** As the server gave them. */
  index: CallPiece["index"];
  id: CallPiece["id"];
  /** Its arguments so far. */
  text: string;
}

/** Together's, Hugging Face's and Mistral's, and those that proxies pass on from Anthropic and Gemini. */
const FINISH_REASONS = new Map([
  ...["stop", "eos", "eos_token", "end_turn", "stop_sequence"].map((reason) => [reason, "stop"] as const),
  ...["length", "max_tokens", "max_output_tokens", "model_length"].map((reason) => [reason, "length"] as const),
  ...["tool_calls", "tool_call", "tool_use", "malformed_function_call"].map(
    (reason) => [reason, "tool_calls"] as const,
  ),
]);

/**
 * Mends the chunks of one OpenAI-style stream in place, before Pi's adapter reads them. Servers give two calls one id or
 * one index, leave both out of later pieces, and pad chunks with calls and counts that hold nothing.
 */
export class ChunkMender {
  /** What the adapter would drop. */
  readonly extras = new Extras();
  readonly #calls: Call[] = [];

  mend(raw: unknown): void {
    const chunk = raw as Chunk | null;
    const usage = chunk?.usage ?? chunk?.x_groq?.usage;
    if (chunk && usage) chunk.usage = mendUsage(usage);

    const choice = chunk?.choices?.[0];
    const reason = choice?.finish_reason;
    if (reason) choice.finish_reason = FINISH_REASONS.get(String(reason).toLowerCase()) ?? reason;
    // A reseller may say "stop" of a reason that it does not know.
    if (choice?.finish_reason === "stop") {
      choice.finish_reason = FINISH_REASONS.get(String(choice.native_finish_reason).toLowerCase()) ?? "stop";
    }

    const delta = choice?.delta;
    if (!delta) return;
    mendText(delta);
    this.extras.addToReply(delta);
    if (delta.function_call) delta.tool_calls ??= [{ index: 0, function: delta.function_call }];
    delta.tool_calls &&= delta.tool_calls.flatMap((piece) => (piece ? this.#mendPiece(piece) : []));
  }

  #mendPiece(piece: CallPiece): CallPiece | [] {
    const { index, id, function: part, extra_content, provider_specific_fields } = piece;
    const calls = this.#calls;
    if (part?.arguments && typeof part.arguments !== "string") part.arguments = JSON.stringify(part.arguments);
    const text = String(part?.arguments ?? "");

    let place = calls.findLastIndex((call) =>
      typeof index === "number" ? call.index === index : !id || call.id === id,
    );
    let call = calls[place];
    if (!id && !part?.name && !text && !(call && (extra_content || provider_specific_fields))) return [];

    const isIdTaken = calls.some((other) => other.id === id);
    const isAnother = id ? call?.id !== id : text.startsWith("{");
    const isNew = !call || (part?.name && isAnother && isWhole(call.text));
    if (!call || isNew) {
      call = { index, id, text: "" };
      place = calls.push(call) - 1;
    }

    call.text += text;
    this.extras.addToCall(place, piece);
    // A call that is left with no id is given one later.
    return { ...piece, index: place, id: isNew && !isIdTaken ? id : undefined };
  }
}

function isWhole(text: string): boolean {
  if (!text.trimEnd().endsWith("}")) return false;
  try {
    return Boolean(JSON.parse(text));
  } catch {
    return false;
  }
}

function mendText(delta: Delta): void {
  const join = (parts: ContentPart[]): string => parts.map(({ text }) => text ?? "").join("");

  // Mistral's thinking models send parts.
  if (Array.isArray(delta.content)) {
    delta.reasoning_content ||= join(delta.content.flatMap(({ thinking }) => thinking ?? []));
    delta.content = join(delta.content);
  }
  // OpenAI's model declines in a field of its own, which would pass for an empty reply.
  if (delta.refusal) delta.content ||= delta.refusal;
}

function mendUsage(usage: Usage): Usage | undefined {
  const {
    prompt_tokens: input,
    completion_tokens: output,
    total_tokens: total,
    prompt_tokens_details: details,
  } = usage;
  if (!input && !output) return undefined;

  // Proxies for Claude pass its own names on, and some also its way of counting the cache beside the input.
  const hasClaudesNames = "cache_read_input_tokens" in usage || "cache_creation_input_tokens" in usage;
  // A server may fill in one of these and leave a zero in another.
  const read = [
    details?.cached_tokens,
    usage.cache_read_input_tokens,
    usage.prompt_token_details?.cached_tokens,
    usage.num_cached_tokens,
    usage.prompt_cache_hit_tokens,
    usage.cached_tokens,
  ].find(Boolean);
  const written = details?.cache_write_tokens ?? usage.cache_creation_input_tokens;
  const cached = (read ?? 0) + (written ?? 0);
  const unexplained = input && total ? total - input - (output ?? 0) : 0;
  const isCacheBeside = cached > (input ?? 0) || (hasClaudesNames && unexplained === cached);

  return {
    // Pi takes OpenRouter's own figure for the cost only beside this.
    is_byok: false,
    ...usage,
    prompt_tokens: (input ?? 0) + (isCacheBeside ? cached : 0),
    // Gemini and xAI bill thinking as output, and count it only in the total.
    completion_tokens: (output ?? 0) + (hasClaudesNames || isCacheBeside ? 0 : Math.max(unexplained, 0)),
    prompt_tokens_details: { cached_tokens: read ?? 0, cache_write_tokens: written },
  };
}
