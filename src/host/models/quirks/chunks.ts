interface CallPiece {
  index?: number | null;
  id?: string | null;
  function?: { name?: string | null; arguments?: unknown } | null;
}

interface Chunk {
  usage?: { prompt_tokens?: number | null; completion_tokens?: number | null } | null;
  choices?: { delta?: { tool_calls?: (CallPiece | null)[] | null } | null }[] | null;
}

interface Call {
  /** As the server gave them. */
  index: CallPiece["index"];
  id: CallPiece["id"];
  /** Whether its arguments so far end as an object does. */
  looksWhole: boolean;
}

/**
 * Mends the chunks of one OpenAI-style stream in place, before Pi's adapter reads them. Servers give two calls one id or
 * one index, leave both out of later pieces, and pad chunks with calls and counts that hold nothing.
 */
export function createChunkMender(): (chunk: unknown) => void {
  const calls: Call[] = [];

  function mendPiece(piece: CallPiece): CallPiece {
    const { index, id, function: part } = piece;
    const hasIndex = typeof index === "number";
    let place = calls.findLastIndex((call) => (hasIndex ? call.index === index : !id || call.id === id));
    let call = calls[place];

    const opensAnother = part?.name && id && call?.looksWhole && call.id !== id;
    const isNew = !call || opensAnother;
    const isIdTaken = calls.some((other) => other.id === id);
    if (!call || opensAnother) {
      call = { index, id, looksWhole: false };
      place = calls.push(call) - 1;
    }

    if (part?.arguments && typeof part.arguments !== "string") part.arguments = JSON.stringify(part.arguments);
    const text = String(part?.arguments ?? "").trimEnd();
    if (text) call.looksWhole = text.endsWith("}");

    // A call that is left with no id is given one later.
    return { ...piece, index: place, id: isNew && !isIdTaken ? id : undefined };
  }

  return (raw) => {
    const chunk = raw as Chunk | null;
    if (chunk?.usage && !chunk.usage.prompt_tokens && !chunk.usage.completion_tokens) chunk.usage = undefined;

    const delta = chunk?.choices?.[0]?.delta;
    if (delta?.tool_calls) delta.tool_calls = delta.tool_calls.filter(holdsSomething).map(mendPiece);
  };
}

function holdsSomething(piece: CallPiece | null): piece is CallPiece {
  return Boolean(piece && (piece.id || piece.function?.name || piece.function?.arguments));
}
