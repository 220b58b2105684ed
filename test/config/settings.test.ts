import { execFile } from "node:child_process";
import { lstatSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { Credentials } from "../../src/host/base/config/credentials.ts";
import { Config } from "../../src/protocol/config.ts";
import { makeHome } from "./home.ts";

const manual = readFileSync(new URL("../../docs/reference/configuration.md", import.meta.url), "utf8");
const example = /```json\n(.*?)```/s.exec(manual)[1];
const addRoute = () => [{ path: ["routes", "added"], value: { baseUrl: "http://model.test" } }];

test("no file and an empty file mean the defaults", () => {
  expect(makeHome().settings.current().approvals).toEqual({ timeoutSeconds: null, closeGraceSeconds: null });
  expect(makeHome("\n").settings.current().rules).toEqual([]);
});

test.each([
  ["as printed", example],
  ["as UTF-16", Buffer.from(`\ufeff${example}`, "utf16le")],
  ["with a byte-order mark and CRLF", `\ufeff${example.replaceAll("\n", "\r\n")}`],
  ["with comments and a trailing comma", `// mine\n${example.replace(/\n}\n$/, ", /* end */\n}\n")}`],
])("the manual's example loads %s", (_, text) => {
  expect(makeHome(text).settings.current()).toEqual(Config.parse(JSON.parse(example)));
});

test("an edit of the same size is seen at once, and a mended mistake is forgotten", () => {
  const { settings, writeConfig } = makeHome({ defaultModel: "a/1" });
  expect(settings.current()).toBe(settings.current());

  writeConfig({ defaultModel: "a/2" });
  expect(settings.current().defaultModel).toBe("a/2");
  writeConfig("{");
  expect(() => settings.current()).toThrow("expected a closing }");
  writeConfig({ defaultModel: "a/3" });
  expect(settings.current().defaultModel).toBe("a/3");
});

test.each([
  ['{\n  "rules": []\n  "routes": {}\n}', "line 3, column 3: expected a comma"],
  ["{ “rules”: [] }", "straight double quotes"],
  ['{ "defaultModel": "C:\\models" }', "backslash"],
  ['{ "rules": [], "rules": [] }', 'the key "rules" appears twice'],
  ["[]", "the top level: expected an object"],
  [{ defaultmodel: "a/b" }, 'defaultmodel is not a known key. Did you mean "defaultModel"?'],
  [{ defaultModel: "m1" }, "defaultModel: expected PROVIDER/MODEL"],
  [{ routes: { a: { base_url: "x" } } }, 'routes.a.base_url is not a known key. Did you mean "baseUrl"?'],
  [{ routes: { a: { colour: 1 } } }, "Expected one of enabled, "],
  [{ routes: { a: { baseUrl: "localhost:8080" } } }, "routes.a.baseUrl: expected an address that starts with http"],
  [{ routes: { a: { api: "openai-completion" } } }, 'Did you mean "openai-completions"?'],
  [{ routes: { a: { models: [{ ID: "m" }] } } }, 'routes.a.models[0].ID is not a known key. Did you mean "id"?'],
  [{ routes: { a: { models: [{}] } } }, "routes.a.models[0].id is missing: expected text"],
  [{ routes: { a: { models: [{ id: "m", contextWindow: "8k" }] } } }, "contextWindow: expected a number"],
  [{ routes: { "a/b": {} } }, "with no slash"],
  [{ rules: [{ tool: "bash", decision: "Deny" }] }, 'expected one of "allow", "deny". Did you mean "deny"?'],
  [{ rules: [{ tool: "shell", decision: "deny" }] }, "rules[0].tool: expected *, read, write, edit, grep"],
  [{ approvals: { timeoutSeconds: 0 } }, "approvals.timeoutSeconds: expected a number above 0"],
  [{ approvals: { timeoutSecond: 5 } }, 'Did you mean "timeoutSeconds"?'],
  [Buffer.from('{\n"model": "caf\xe9"}', "latin1"), "is not UTF-8 text (line 2); save it as UTF-8."],
  [Buffer.from("{}", "utf16le"), "is not UTF-8 text (line 1)"],
])("a mistake is named with its file: %j", (content, words) => {
  const { settings, home } = makeHome(content);
  expect(() => settings.current()).toThrow(words);
  expect(() => settings.current()).toThrow(home.configFile);
  expect(() => settings.current()).toThrow(
    expect.objectContaining({ failure: expect.objectContaining({ layer: "config" }) }),
  );
});

test.each([
  { apiKey: "sk-secret" },
  { accounts: [{ apiKeyEnv: "sk-secret" }] },
  { baseUrl: "https://me:sk-secret@model.test" },
  { baseUrl: "https://model.test/?key=sk-secret" },
])("a key in the wrong place is refused and not repeated: %j", (route) => {
  const { settings } = makeHome({ routes: { a: route } });
  expect(() => settings.current()).toThrow(/^(?!.*sk-secret).*routes\.a/);
});

test("an update keeps comments, tabs, line ends and a link, and writes no defaults", () => {
  const written = '{\r\n\t// why\r\n\t"routes": {\r\n\t\t"mine": {}\r\n\t},\r\n\t"rules": [ ] // none\r\n}\r\n';
  const { settings, home, folder } = makeHome(written);
  renameSync(home.configFile, join(folder, "dotfile"));
  symlinkSync(join(folder, "dotfile"), home.configFile);

  settings.update(addRoute);

  const added = ',\r\n\t\t"added": {\r\n\t\t\t"baseUrl": "http://model.test"\r\n\t\t}';
  expect(readFileSync(home.configFile, "utf8")).toBe(written.replace('"mine": {}', `"mine": {}${added}`));
  expect(lstatSync(home.configFile).isSymbolicLink()).toBe(true);
});

test("an update neither overwrites a broken file nor breaks a good one", () => {
  const { settings, home, writeConfig } = makeHome('{ "routes": ');
  expect(() => settings.update(addRoute)).toThrow("line 1");
  expect(readFileSync(home.configFile, "utf8")).toBe('{ "routes": ');

  writeConfig("{}");
  expect(() => settings.update(() => [{ path: ["rules"], value: 3 }])).toThrow("expected a list");
  expect(readFileSync(home.configFile, "utf8")).toBe("{}");
});

test("processes that update at the same time lose nothing", async () => {
  const { settings, env } = makeHome();
  const source = (path) => JSON.stringify(new URL(`../../src/host/${path}`, import.meta.url));
  const program = `
    const { openSettings } = await import(${source("base/config/settings.ts")});
    const { openHome } = await import(${source("base/home.ts")});
    const settings = openSettings(openHome(process.env));
    for (let i = 0; i < 30; i++) settings.update(() => [{ path: ["routes", process.pid + "-" + i], value: {} }]);`;

  await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, ["-e", program], { env })));

  expect(Object.keys(settings.current().routes)).toHaveLength(90);
});

function replaceFirstKey(home) {
  new Credentials(home).update("a", ({ accounts: [first, ...rest] }) => ({
    accounts: [{ ...first, key: "new" }, ...rest],
  }));
}

test("keys are stored for the owner alone, beside the route's other accounts", () => {
  const { home } = makeHome();
  const accounts = [
    { name: "first", key: "old" },
    { name: "second", key: "kept" },
  ];
  writeFileSync(home.credentialsFile, JSON.stringify({ routes: { a: { accounts } } }), { mode: 0o644 });

  replaceFirstKey(home);

  expect(new Credentials(home).read("a").accounts).toEqual([{ name: "first", key: "new" }, accounts[1]]);
  expect(statSync(home.credentialsFile).mode & 0o777).toBe(0o600);
});

test("a broken credentials file is neither quoted nor overwritten", () => {
  const { home } = makeHome();
  writeFileSync(home.credentialsFile, '{ "routes": sk-secret }');

  expect(() => replaceFirstKey(home)).toThrow(/^(?!.*sk-secret).*credentials\.json, line 1/);
  expect(readFileSync(home.credentialsFile, "utf8")).toBe('{ "routes": sk-secret }');
});
