import { Fragment, type ReactNode } from "react";
import { createCssVariablesTheme, createHighlighterCore, type LanguageInput } from "shiki/core";
import { createJavaScriptRegexEngine } from "shiki/engine/javascript";

/** The time is for one line. The first also compiles the grammar, and a line that runs out of time gets one colour. */
const LIMITS = { tokenizeMaxLineLength: 1000, tokenizeTimeLimit: 3000 };

/** Each grammar, with the names that a fence may give it. A chosen few, as all of Shiki's would add megabytes. */
const GRAMMARS: [names: string[], load: LanguageInput][] = [
  [["c", "h", "cpp", "c++"], () => import("shiki/langs/c.mjs")],
  [["csharp", "cs"], () => import("shiki/langs/csharp.mjs")],
  [["css"], () => import("shiki/langs/css.mjs")],
  [["diff", "patch"], () => import("shiki/langs/diff.mjs")],
  [["docker", "dockerfile"], () => import("shiki/langs/docker.mjs")],
  [["go", "golang"], () => import("shiki/langs/go.mjs")],
  [["html"], () => import("shiki/langs/html.mjs")],
  [["ini", "properties"], () => import("shiki/langs/ini.mjs")],
  [["java"], () => import("shiki/langs/java.mjs")],
  [["jsonc", "json", "json5", "jsonl"], () => import("shiki/langs/jsonc.mjs")],
  [["kotlin", "kt"], () => import("shiki/langs/kotlin.mjs")],
  [["lua"], () => import("shiki/langs/lua.mjs")],
  [["make", "makefile"], () => import("shiki/langs/make.mjs")],
  [["markdown", "md"], () => import("shiki/langs/markdown.mjs")],
  [["php"], () => import("shiki/langs/php.mjs")],
  [["powershell", "ps1"], () => import("shiki/langs/powershell.mjs")],
  [["python", "py"], () => import("shiki/langs/python.mjs")],
  [["r"], () => import("shiki/langs/r.mjs")],
  [["rust", "rs"], () => import("shiki/langs/rust.mjs")],
  [["shellscript", "bash", "sh", "shell", "zsh"], () => import("shiki/langs/shellscript.mjs")],
  [["sql"], () => import("shiki/langs/sql.mjs")],
  [["swift"], () => import("shiki/langs/swift.mjs")],
  [["toml"], () => import("shiki/langs/toml.mjs")],
  [["tsx", "ts", "typescript", "js", "javascript", "jsx", "mjs", "cjs"], () => import("shiki/langs/tsx.mjs")],
  [["xml", "svg"], () => import("shiki/langs/xml.mjs")],
  [["yaml", "yml"], () => import("shiki/langs/yaml.mjs")],
];

const theme = createCssVariablesTheme({ name: "tokens" });
const loading = createHighlighterCore({ themes: [theme], engine: createJavaScriptRegexEngine({ forgiving: true }) });

/** Code in a language that is not listed comes back as it is. */
export async function highlight(code: string, language: string): Promise<ReactNode> {
  const grammar = GRAMMARS.find(([names]) => names.includes(language.toLowerCase()));
  if (!grammar) return code;

  const [[lang], load] = grammar;
  const highlighter = await loading;
  await highlighter.loadLanguage(load);

  const lines = highlighter.codeToTokensBase(code, { lang, theme: "tokens", ...LIMITS });
  return lines.map((tokens, line) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: a line is its number
    <Fragment key={line}>
      {line > 0 && "\n"}
      {tokens.map(({ offset, color, content }) => (
        <span key={offset} style={{ color }}>
          {content}
        </span>
      ))}
    </Fragment>
  ));
}
