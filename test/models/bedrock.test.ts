import { crc32 } from "node:zlib";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { KEY, listen, openModels } from "./setup.ts";

const VARIABLES = { AWS_BEARER_TOKEN_BEDROCK: KEY, AWS_EC2_METADATA_DISABLED: "true" };

async function bedrock(answer) {
  const seen = [];
  const { origin } = await listen((request, response) => {
    seen.push(request.headers);
    answer(response);
  });
  return { seen, routes: { "amazon-bedrock": { baseUrl: origin } } };
}

const refusing = (status, type, message) => (response) =>
  response
    .writeHead(status, { "content-type": "application/json", "x-amzn-errortype": type })
    .end(JSON.stringify({ message }));
const tooLong = refusing(400, "ValidationException", "Input is too long for requested model.");

/** One frame of AWS's event stream. */
function frame(type, body, kind = "event") {
  const number = (value) => Buffer.from(value.toString(16).padStart(8, "0"), "hex");
  const checked = (...parts) => Buffer.concat([...parts, number(crc32(Buffer.concat(parts)))]);
  const header = (name, value) =>
    String.fromCharCode(name.length) + name + String.fromCharCode(7, 0, value.length) + value;

  const headers = Buffer.from(header(":message-type", kind) + header(`:${kind}-type`, type));
  const payload = Buffer.from(JSON.stringify(body));
  return checked(checked(number(16 + headers.length + payload.length), number(headers.length)), headers, payload);
}

const streaming = (last) => (response) =>
  response
    .writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
    .end(
      Buffer.concat([
        frame("messageStart", { role: "assistant" }),
        frame("contentBlockDelta", { contentBlockIndex: 0, delta: { text: "Hello" } }),
        last,
      ]),
    );

test.each([
  ["CONTEXT_WINDOW_EXCEEDED", tooLong],
  ["RATE_LIMIT", refusing(429, "ThrottlingException", "Too many tokens, please wait before trying again.")],
  ["SERVER", refusing(503, "ServiceUnavailableException", "Bedrock is unable to process your request.")],
  ["RATE_LIMIT", streaming(frame("throttlingException", { message: "Too many tokens, please wait." }, "exception"))],
])("Bedrock is asked once, as Belay and past the proxy for loopback, and its failure is %s", async (code, answer) => {
  const { seen, routes } = await bedrock(answer);
  const proxy = await listen((_, response) => response.writeHead(403).end());
  const { failure } = await openModels({ routes }, { ...VARIABLES, HTTP_PROXY: proxy.origin }).ask();

  expect(failure.code).toBe(code);
  expect(seen).toMatchObject([{ authorization: `Bearer ${KEY}`, "user-agent": "Belay/1.2.3" }]);
});

test("a refusal of Bedrock's that never ends is not read to its end", async () => {
  const { routes } = await bedrock((response) => response.writeHead(500).write("x".repeat(200_000)));
  expect((await openModels({ routes }, VARIABLES).ask()).failure.code).toBe("SERVER");
});

test("the built product streams from Bedrock", async () => {
  const { seen, routes } = await bedrock(streaming(frame("messageStop", { stopReason: "end_turn" })));
  await using app = await startApp({ config: { routes }, env: VARIABLES });

  expect(await app.run(["Hi"])).toMatchObject({ code: 0, stdout: "Hello\n" });
  expect(seen).toMatchObject([{ "user-agent": expect.stringMatching(/^Belay/) }]);
});
