import { createElement } from "react";
import { renderToStaticMarkup } from "react-dom/server";
import ReactMarkdown from "react-markdown";
import { expect, test } from "vitest";
import { PLUGINS } from "../../src/client/views/markdown/plugins.ts";

const components = { data: ({ value, className }) => `[${className ?? "inline"} ${value}]` };
const html = (text: string) =>
  renderToStaticMarkup(createElement(ReactMarkdown, { remarkPlugins: PLUGINS, components }, text)).replace(
    /<\/?p>/g,
    "",
  );

test.each([
  ["3~5 days or 7~9 days", "3~5 days or 7~9 days"],
  ["~~gone~~", "<del>gone</del>"],
  ["**注意：**这是", "<strong>注意：</strong>这是"],
  [
    "见 https://a.example/文档，然后**停**",
    '见 <a href="https://a.example/%E6%96%87%E6%A1%A3">https://a.example/文档</a>，然后<strong>停</strong>',
  ],
  ["**https://a.example**，然后", '<strong><a href="https://a.example">https://a.example</a></strong>，然后'],
  ["打开 www.a.example然后", '打开 <a href="http://www.a.example">www.a.example</a>然后'],
  ["[https://a.example，好](https://b.example)", '<a href="https://b.example">https://a.example，好</a>'],
  ["a<br>b <b>c</b>", "a<br/>\nb &lt;b&gt;c&lt;/b&gt;"],
  ["So $a_1 * b_2 * c$, or \\(x\\).", "So [inline a_1 * b_2 * c], or [inline x]."],
  ["面积$x$和$$a\\$b$$", "面积[inline x]和[display a\\$b]"],
  ["- \\[\n  a \\\\ b\n  \\]", "<ul>\n<li>[display \na \\\\ b\n]</li>\n</ul>"],
  ["$5 for **one** and $10 for two, or $5-$7", "$5 for <strong>one</strong> and $10 for two, or $5-$7"],
  ["$HOME/$USER, `$a$`, \\$b$ and \\[1\\]", "$HOME/$USER, <code>$a$</code>, $b$ and [1]"],
])("%j reads as it was meant", (text, wanted) => {
  expect(html(text)).toBe(wanted);
});
