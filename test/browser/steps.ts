import type { Page } from "playwright-core";
import { expect } from "vitest";
import type { App } from "../../src/testkit/app.ts";

export const button = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
export const composer = (page: Page) => page.getByRole("textbox", { name: "Message" });
export const transcript = (page: Page) => page.getByRole("region", { name: "Messages" });
export const card = (page: Page) => page.getByRole("region", { name: "Approval" });
export const panel = (page: Page) => page.getByRole("complementary", { name: "Side panel" });

/** Waits for a text in the conversation. */
export const see = (page: Page, text: string | RegExp) => transcript(page).getByText(text).first().waitFor();

/** Waits until the texts of the person and the agent on screen are these. */
export const said = (page: Page, texts: string[]) =>
  expect.poll(() => page.locator("[data-position]").allInnerTexts(), { timeout: 20_000 }).toEqual(texts);

/** Waits until this many runs have finished. */
export const finished = (page: Page, runs = 1) =>
  transcript(page)
    .getByText(/^Finished in/)
    .nth(runs - 1)
    .waitFor();

export function conversationUrl(app: App, id: string) {
  return `${app.address.origin}/conversation/builtin/${id}?token=${app.address.token}`;
}

export async function send(page: Page, text: string) {
  await composer(page).fill(text);
  await page.getByTestId("builtin-send-btn").click();
}

export async function pickMode(page: Page, mode: string) {
  await button(page, /^Mode:/).click();
  await page.getByTestId(`builtin-mode-option-${mode}`).click();
}

export async function pickModel(page: Page, query: string) {
  await page.getByRole("combobox", { name: /^Model:/ }).click();
  await page.getByPlaceholder("Search models").fill(query);
  await page.getByRole("option").first().click();
}

export async function pickFolder(page: Page, path: string) {
  await button(page, /^Folder:/).click();
  await page.getByLabel("Path").fill(path);
  await button(page, "Use this folder").click();
}

/** Answers the card that shows `text`, and waits for it to go. */
export async function answer(page: Page, text: string, choice = "Allow once") {
  const showing = card(page).filter({ hasText: text });
  await showing.getByRole("button", { name: choice }).click();
  await showing.waitFor({ state: "detached" });
}

export function storedConversation(app: App) {
  const [row] = app.sql("SELECT * FROM conversations");
  return { ...row, extra: JSON.parse(String(row?.extra)) };
}

export function storedMessages(app: App) {
  return app
    .sql("SELECT * FROM messages ORDER BY seq")
    .map((row) => ({ ...row, content: JSON.parse(String(row.content)) }));
}

export function storedCalls(app: App) {
  return storedMessages(app).flatMap(({ type, content }) => (type === "tool_group" ? content : []));
}
