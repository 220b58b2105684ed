const EXTENSIONS = {
  markdown: ["md", "markdown"],
  table: ["csv", "tsv"],
  html: ["html", "htm"],
  svg: ["svg"],
  image: ["png", "jpg", "jpeg", "gif", "webp", "avif", "bmp", "ico"],
  pdf: ["pdf"],
  office: ["xlsx", "xlsm", "docx", "pptx", "odt", "ods", "odp", "xls", "doc", "ppt"],
};

/** `document` is the text that the agent reads of a PDF or an Office file. `outline` has its headings and tables. */
export type FileKind = keyof typeof EXTENSIONS | "text" | "document" | "outline";

/** In lower case. A name without one, such as Makefile, is its own. */
export function extensionOf(name: string): string {
  return name.slice(name.lastIndexOf(".") + 1).toLowerCase();
}

export function kindOf(name: string): FileKind {
  const found = Object.entries(EXTENSIONS).find(([, extensions]) => extensions.includes(extensionOf(name)));
  return (found?.[0] ?? "text") as FileKind;
}
