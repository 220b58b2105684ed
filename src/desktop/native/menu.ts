import type { MenuItemOptions, MenuOptions } from "@webviewjs/webview";

/** In English and in Chinese. */
const WORDS = {
  file: ["File", "文件"],
  edit: ["Edit", "编辑"],
  view: ["View", "视图"],
  cut: ["Cut", "剪切"],
  copy: ["Copy", "复制"],
  paste: ["Paste", "粘贴"],
  selectall: ["Select All", "全选"],
  newConversation: ["New Conversation", "新对话"],
  newWindow: ["New Window", "新窗口"],
  settings: ["Settings", "设置"],
  close: ["Close Window", "关闭窗口"],
  quit: ["Quit", "退出"],
  undo: ["Undo", "撤销"],
  redo: ["Redo", "重做"],
  reload: ["Reload", "重新加载"],
  zoomIn: ["Zoom In", "放大"],
  zoomOut: ["Zoom Out", "缩小"],
  actualSize: ["Actual Size", "实际大小"],
  downloaded: ["Your download is in this folder", "已下载到此文件夹"],
  notDownloaded: ["The download failed", "下载失败"],
} as const;

const KEYS = {
  newConversation: "CmdOrCtrl+N",
  newWindow: "CmdOrCtrl+Shift+N",
  settings: "CmdOrCtrl+,",
  close: "CmdOrCtrl+W",
  quit: "CmdOrCtrl+Q",
  undo: "CmdOrCtrl+Z",
  redo: "CmdOrCtrl+Shift+Z",
  reload: "CmdOrCtrl+R",
  zoomIn: "CmdOrCtrl+=",
  zoomOut: "CmdOrCtrl+-",
  actualSize: "CmdOrCtrl+0",
};

/** Named as both the library and `document.execCommand` name them. */
export const EDITS = ["undo", "redo", "cut", "copy", "paste", "selectall"] as const;

export type MenuCommand = keyof typeof KEYS | (typeof EDITS)[number];
type Word = keyof typeof WORDS;

export function translate(word: Word, language: string): string {
  return WORDS[word][language.startsWith("zh") ? 1 : 0];
}

export function createMenu(language: string): MenuOptions {
  const keys: Partial<Record<MenuCommand, string>> = KEYS;
  const separator = { role: "separator" };

  const commands = (...ids: MenuCommand[]): MenuItemOptions[] =>
    ids.map((id) => ({ id, label: translate(id, language), accelerator: keys[id] }));
  const menu = (title: Word, items: MenuItemOptions[]): MenuItemOptions => ({
    label: translate(title, language),
    submenu: { items },
  });

  // On Linux the library's own items are always in English, and neither they nor the view have Undo and Redo.
  const edits = process.platform === "linux" ? commands(...EDITS) : EDITS.map((role) => ({ role }));

  return {
    items: [
      menu("file", [...commands("newConversation", "newWindow", "settings"), separator, ...commands("close", "quit")]),
      menu("edit", edits),
      menu("view", [...commands("reload"), separator, ...commands("zoomIn", "zoomOut", "actualSize")]),
    ],
  };
}
