export const files = {
  tooLargeToUpload: "{{name}} is too large: an upload must be under {{limit}} MiB.",
  attachFolder: "Attach its folder instead.",
  tree: "Files",
  find: "Find a file",
  noMatch: "No file matches. What .gitignore names is left out.",
  incomplete: "Not all of this folder could be searched.",
  root: { uploads: "Uploads", output: "Saved output" },
  emptyFolder: "Nothing here yet",
  unlisted_one: "{{count}} more is not listed",
  unlisted_other: "{{count}} more are not listed",
  closed: "Not a file inside this conversation's folders",
  pick: "Pick a file to see it here.",
  back: "Back to the files",
  download: "Download",
  preview: "Preview of {{name}}",
  showSource: "Show the source",
  showText: "Show the text",
  folder: "This is a folder. Its files are in the tree.",
  failed: "This file could not be shown. Download it to open it.",
  cutText: "The text goes on beyond what is shown.",
  empty: "This file is empty.",
  gone: "This file is not there. It may have been moved or deleted.",
  binary: "This file is not text, and Belay has no preview for its kind. Download it to open it.",
  huge: "This file is larger than {{limit}}, too large for a preview. Download it to open it.",
  cut: "Only the first {{limit}} are shown.",
  notUtf8: "This file is not UTF-8, so some characters show as �.",
  badImage: "This image is damaged, or of a kind that this browser cannot show.",
  dimensions: "{{width}} × {{height}}",
  html: {
    isolated: "Nothing is loaded from the network.",
    waiting:
      "This page has scripts. If you run them, they can read this conversation's files, and in some browsers could send them out.",
    running: "Scripts are running. What they store is gone when they stop.",
    run: "Run scripts",
    stop: "Stop scripts",
    outside: "This link leads outside Belay: {{address}}",
    follow: "Open the link",
  },
  onlyText: "Only the text is shown, as the agent reads it.",
  pages: {
    drawing: "Its pages are being drawn…",
    missing:
      "To see its pages, install LibreOffice (on Debian or Ubuntu: sudo apt-get install libreoffice). That needs Linux and the sandbox.",
    failed: "LibreOffice could not draw its pages.",
  },
  table: {
    rows_one: "{{count, number}} row.",
    rows_other: "{{count, number}} rows.",
    cut: "Only the first {{count, number}} rows are shown.",
    wide: "Only the first {{count}} columns are shown.",
    badQuotes: "A quotation mark in row {{row}} is out of place, so cells may have run together.",
  },
  pdf: {
    page: "Page {{page}} of {{pages}}",
    pages_one: "{{count}} page",
    pages_other: "{{count, number}} pages",
    brokenPage: "Page {{page}} is damaged, and cannot be shown.",
    encrypted: "This PDF needs a password. Download it to open it.",
    broken: "This PDF is damaged, and cannot be shown.",
  },
};

declare module "../translate.ts" {
  interface Subjects {
    files: typeof files;
  }
}
