/** What the host asks of the process that drives Chromium. */
export type BrowserMethods = {
  act: { params: Action; result: null };
  look: { params: Look; result: View };
};

/** What that process tells the host: that a page has asked for something from the host of this name. */
export type HostMethods = { wanted: { params: string; result: null } };

/** A `target` is a snapshot's ref, an element's text or label, or a selector. */
export type Action =
  | { action: "open"; url: string }
  | { action: "resize"; width: number }
  | { action: "click"; target: string }
  | { action: "type"; target: string; text: string; submit: boolean }
  | { action: "press"; target?: string; key: string }
  | { action: "wait"; text?: string };

export type Look = { as: "snapshot" | "screenshot" | "console"; target?: string };

export interface View {
  url: string;
  title: string;
  /** The page's outline, the console's lines, or a PNG in base64. */
  content: string;
  /** The errors and dialogs since the last look. */
  news: string[];
}
