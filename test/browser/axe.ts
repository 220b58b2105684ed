import axe from "axe-core";
import type { Page } from "playwright-core";

/** Once after each load of the page. */
export async function addAxe(page: Page) {
  await page.evaluate(axe.source);
  await page.evaluate(() => {
    const still = new CSSStyleSheet();
    still.replaceSync("* { transition: none !important }");
    document.adoptedStyleSheets = [still];
  });
}

/** Themes differ only in colour, so the dark one is checked for contrast alone. */
export function findViolations(page: Page) {
  return page.evaluate(async () => {
    const found = [];
    for (const theme of ["light", "dark"]) {
      document.documentElement.dataset.theme = theme;
      const runOnly = theme === "dark" ? ["color-contrast", "link-in-text-block"] : undefined;
      const { violations } = await window.axe.run({ runOnly, resultTypes: ["violations"] });
      for (const { id, impact, nodes } of violations) {
        if (impact === "serious" || impact === "critical")
          found.push(...nodes.map(({ html }) => `${theme} ${id} ${html}`));
      }
    }
    return found;
  });
}
