import type { ToolCall } from "@earendil-works/pi-ai";
import { z } from "zod";
import { type Dialect, type Problem, type Prose, promptTokens, type WireReply, wireId } from "./dialect.ts";
import { type Block, dataBlocks, Fields, FunctionTool, Transcript, textBlocks, toolCall } from "./transcript.ts";

const STATUSES: Record<number, string> = { 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND" };

const Media = z.object({
  text: z.string().nullish(),
  thought: z.boolean().nullish(),
  inlineData: z.object({ mimeType: z.string(), data: z.string() }).nullish(),
  fileData: z.object({ fileUri: z.string() }).nullish(),
});
const Named = z.object({ id: z.string().nullish(), name: z.string() });
const Part = Media.extend({
  functionCall: Named.extend({ args: Fields.nullish() }).nullish(),
  functionResponse: Named.extend({ response: Fields.nullish(), parts: z.array(Media).nullish() }).nullish(),
});
const Content = z.object({ role: z.string().nullish(), parts: z.array(Part).default([]) });
const Declaration = FunctionTool.extend({ parametersJsonSchema: Fields.nullish() });

const GeminiRequest = z.object({
  systemInstruction: Content.nullish(),
  contents: z.array(Content).min(1),
  tools: z.array(z.object({ functionDeclarations: z.array(Declaration).nullish() })).nullish(),
  generationConfig: z
    .object({ responseMimeType: z.string(), responseJsonSchema: Fields, responseSchema: Fields })
    .partial()
    .nullish(),
});

/** `countTokens` takes the request by itself or inside this. */
const Wrapped = z.object({ generateContentRequest: Fields });

/** Google's Gemini API. */
export const gemini: Dialect = {
  overflow: "The input token count exceeds the maximum number of tokens allowed.",
  refusal,

  read(body, url, model) {
    const request = GeminiRequest.parse(Wrapped.safeParse(body).data?.generateContentRequest ?? body);
    const head = { responseId: wireId(""), modelVersion: model };
    const isChunked = url.pathname.endsWith(":streamGenerateContent");

    function lastChunk({ calls, cutShort, usage }: WireReply, prose: object[]): object {
      const parts = [...prose, ...calls.map(({ id, name, arguments: args }) => ({ functionCall: { id, name, args } }))];
      const content = { role: "model", parts: parts.length > 0 ? parts : [{ text: "" }] };
      const usageMetadata = {
        promptTokenCount: promptTokens(usage),
        cachedContentTokenCount: usage.cacheRead,
        candidatesTokenCount: usage.output,
        totalTokenCount: promptTokens(usage) + usage.output,
      };
      const finishReason = cutShort ? "MAX_TOKENS" : "STOP";
      return { ...head, candidates: [{ index: 0, content, finishReason }], usageMetadata };
    }

    return {
      transcript: toTranscript(request),
      streams: isChunked && url.searchParams.get("alt") === "sse",

      whole(reply) {
        const said = (["thinking", "text"] as const).filter((kind) => reply[kind]);
        const prose = said.map((kind) => prosePart(kind, reply[kind]));
        return isChunked ? [lastChunk(reply, prose)] : lastChunk(reply, prose);
      },

      stream: (events) => ({
        add(kind, text) {
          const content = { role: "model", parts: [prosePart(kind, text)] };
          events.send({ ...head, candidates: [{ index: 0, content }] });
        },
        finish: (reply) => events.send(lastChunk(reply, [])),
        fail: (problem) => events.send(refusal(problem)),
      }),
    };
  },
};

function refusal({ status, message }: Problem): object {
  return { error: { code: status, message, status: STATUSES[status] ?? "INVALID_ARGUMENT" } };
}

function prosePart(kind: Prose, text: string): object {
  return kind === "text" ? { text } : { text, thought: true };
}

function toTranscript(request: z.infer<typeof GeminiRequest>): Transcript {
  const transcript = new Transcript();
  transcript.addInstructions(request.systemInstruction?.parts.flatMap(toBlocks) ?? []);

  for (const tool of (request.tools ?? []).flatMap(({ functionDeclarations }) => functionDeclarations ?? [])) {
    const parameters = tool.parametersJsonSchema ?? (tool.parameters && toJsonSchema(tool.parameters));
    transcript.addTool({ ...tool, parameters });
  }

  // Ids are optional here. A result without one answers the first open call of its name.
  let open: ToolCall[] = [];
  for (const [turn, { role, parts }] of request.contents.entries()) {
    const calls = parts.flatMap(({ functionCall: call }, place) => {
      return call ? toolCall(plainId(call) ?? `call_${turn}_${place}`, call.name, call.args) : [];
    });
    open.push(...calls);

    for (const result of parts.flatMap(({ functionResponse }) => functionResponse ?? [])) {
      const call = open.find(({ id }) => id === plainId(result)) ?? open.find(({ name }) => name === result.name);
      open = open.filter((other) => other !== call);

      const { output, error } = result.response ?? {};
      const told = Object.keys(result.response ?? {}).length === 1 ? (output ?? error) : undefined;
      const text = typeof told === "string" ? told : JSON.stringify(result.response);
      const content = [...textBlocks(text), ...(result.parts ?? []).flatMap(toBlocks)];
      if (call) transcript.addResult(call.id, content, error !== undefined);
      else transcript.addUser(content);
    }

    if (role === "model") transcript.addReply([...parts.flatMap(toBlocks), ...calls]);
    else transcript.addUser(parts.flatMap(toBlocks));
  }

  const { responseMimeType, responseJsonSchema, responseSchema } = request.generationConfig ?? {};
  if (responseMimeType === "application/json") transcript.askForJson(responseJsonSchema ?? responseSchema);
  return transcript;
}

/** Gemini CLI puts the tool's name before the id that it was given. */
function plainId({ id, name }: z.infer<typeof Named>): string | undefined {
  return id?.startsWith(`${name}__`) ? id.slice(name.length + 2) : id || undefined;
}

/** Thoughts are passed over, since the reply that they belong to is restored whole. */
function toBlocks({ text, thought, inlineData, fileData }: z.infer<typeof Media>): Block[] {
  if (thought) return [];
  return inlineData ? dataBlocks(inlineData.mimeType, inlineData.data) : textBlocks(text ?? fileData?.fileUri);
}

/** Google's own form of a schema spells its types in capitals. */
function toJsonSchema(schema: object): Record<string, unknown> {
  return JSON.parse(JSON.stringify(schema), (key, value) => {
    return key === "type" && typeof value === "string" ? value.toLowerCase() : value;
  });
}
