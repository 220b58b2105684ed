import type { MenuItemOptions, MenuOptions } from "@webviewjs/webview";

/** In English and in Chinese. */
const TITLES = { file: ["File", "文件"], edit: ["Edit", "编辑"], view: ["View", "视图"] } as const;

const COMMANDS = {
  newConversation: ["New Conversation", "新对话", "CmdOrCtrl+N"],
  newWindow: ["New Window", "新窗口", "CmdOrCtrl+Shift+N"],
  settings: ["Settings", "设置", "CmdOrCtrl+,"],
  close: ["Close Window", "关闭窗口", "CmdOrCtrl+W"],
  quit: ["Quit", "退出", "CmdOrCtrl+Q"],
  reload: ["Reload", "重新加载", "CmdOrCtrl+R"],
  zoomIn: ["Zoom In", "放大", "CmdOrCtrl+="],
  zoomOut: ["Zoom Out", "缩小", "CmdOrCtrl+-"],
  actualSize: ["Actual Size", "实际大小", "CmdOrCtrl+0"],
} as const;

export type MenuCommand = keyof typeof COMMANDS;

export function createMenu(): MenuOptions {
  const language = new Intl.DateTimeFormat().resolvedOptions().locale.startsWith("zh") ? 1 : 0;
  const separator = { role: "separator" };

  const commands = (...ids: MenuCommand[]): MenuItemOptions[] =>
    ids.map((id) => ({ id, label: COMMANDS[id][language], accelerator: COMMANDS[id][2] }));
  const menu = (title: keyof typeof TITLES, items: MenuItemOptions[]): MenuItemOptions => ({
    label: TITLES[title][language],
    submenu: { items },
  });

  return {
    items: [
      menu("file", [...commands("newConversation", "newWindow", "settings"), separator, ...commands("close", "quit")]),
      menu(
        "edit",
        ["undo", "redo", "cut", "copy", "paste", "selectall"].map((role) => ({ role })),
      ),
      menu("view", [...commands("reload"), separator, ...commands("zoomIn", "zoomOut", "actualSize")]),
    ],
  };
}
