import Anthropic from "@anthropic-ai/sdk";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";

const system = "Be brief.";
const parameters = { type: "object", properties: { command: { type: "string" } } };

export const openAi = ({ baseUrl, token }) => new OpenAI({ baseURL: baseUrl, apiKey: token });

/** An agent at its simplest: it keeps the history, and sends back what the vendor's own client made of each reply. */
function agent({ user, results, ask }) {
  return (streams: boolean) => {
    const history = [];
    let ids = [];

    async function step(endpoint, added) {
      history.push(...added);
      const { said, calls, ...rest } = await ask(endpoint, history, streams);
      history.push(...said);
      ids = calls.map(([id]) => id);
      return { ...rest, commands: calls.map(([, args]) => args.command) };
    }

    return {
      say: (endpoint, text) => step(endpoint, [user(text)]),
      answer: (endpoint, outputs) => step(endpoint, results(outputs.map((output, place) => [ids[place], output]))),
    };
  };
}

const user = (content) => ({ role: "user", content });

export const CLIENTS = {
  chat: agent({
    user,
    results: (pairs) => pairs.map(([tool_call_id, content]) => ({ role: "tool", tool_call_id, content })),
    async ask(endpoint, history, streams) {
      const { completions } = openAi(endpoint).chat;
      const tools = [{ type: "function", function: { name: "bash", parameters } }];
      const body = { model: "any", messages: [{ role: "system", content: system }, ...history], tools };
      const { choices, usage } = await (streams
        ? completions.stream(body).finalChatCompletion()
        : completions.create(body));

      const { message } = choices[0];
      const calls = (message.tool_calls ?? []).map((call) => [call.id, JSON.parse(call.function.arguments)]);
      return { said: [message], text: message.content, calls, tokens: [usage.prompt_tokens, usage.completion_tokens] };
    },
  }),

  responses: agent({
    user,
    results: (pairs) => pairs.map(([call_id, output]) => ({ type: "function_call_output", call_id, output })),
    async ask(endpoint, input, streams) {
      const { responses } = openAi(endpoint);
      const tools = [{ type: "function", name: "bash", parameters }];
      const body = { model: "any", instructions: system, input, tools, store: false };
      const { output, usage } = await (streams ? responses.stream(body).finalResponse() : responses.create(body));

      const calls = output.filter(({ call_id }) => call_id).map((call) => [call.call_id, JSON.parse(call.arguments)]);
      const { text } = output.find(({ type }) => type === "message").content[0];
      return { said: output, text, calls, tokens: [usage.input_tokens, usage.output_tokens] };
    },
  }),

  anthropic: agent({
    user,
    results: (pairs) => [user(pairs.map(([tool_use_id, content]) => ({ type: "tool_result", tool_use_id, content })))],
    async ask({ origin, token }, history, streams) {
      const { messages } = new Anthropic({ baseURL: origin, apiKey: token, authToken: null });
      const tools = [{ name: "bash", input_schema: parameters }];
      const body = { model: "any", max_tokens: 100, system, messages: history, tools };
      const { content, usage } = await (streams ? messages.stream(body).finalMessage() : messages.create(body));

      const calls = content.filter(({ type }) => type === "tool_use").map(({ id, input }) => [id, input]);
      const { text } = content.find(({ type }) => type === "text");
      return { said: [{ role: "assistant", content }], text, calls, tokens: [usage.input_tokens, usage.output_tokens] };
    },
  }),

  gemini: agent({
    user: (text) => ({ role: "user", parts: [{ text }] }),
    results(pairs) {
      const parts = pairs.map(([id, output]) => ({ functionResponse: { id, name: "bash", response: { output } } }));
      return [{ role: "user", parts }];
    },
    async ask({ origin, token }, contents, streams) {
      const { models } = new GoogleGenAI({ vertexai: false, apiKey: token, httpOptions: { baseUrl: origin } });
      const tools = [{ functionDeclarations: [{ name: "bash", parameters }] }];
      const body = { model: "any", contents, config: { systemInstruction: system, tools } };
      const chunks = streams
        ? await Array.fromAsync(await models.generateContentStream(body))
        : [await models.generateContent(body)];

      const parts = chunks.flatMap(({ candidates }) => candidates[0].content.parts);
      const text = parts.map((part) => (part.thought ? "" : part.text)).join("");
      const calls = parts.flatMap(({ functionCall }) => (functionCall ? [[functionCall.id, functionCall.args]] : []));
      const { promptTokenCount, candidatesTokenCount } = chunks.at(-1).usageMetadata;
      return { said: [{ role: "model", parts }], text, calls, tokens: [promptTokenCount, candidatesTokenCount] };
    },
  }),
};
