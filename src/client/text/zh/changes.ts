export const changes = {
  label: "更改的文件",
  total_other: "更改了 {{count}} 个文件",
  more: "另有 {{count}} 个",
  withoutCopy: "没有副本，无法回退：{{subjects}}",
  ignored: "被 git 忽略",
  review: "查看更改",
  kind: { added: "新建", deleted: "已删除" },
  failed: "检查点创建失败：这里可能漏列更改，回退时也可能遗漏",
  none: "暂无更改。每一轮结束后，它更改的文件会列在这里。",
  turn: "轮次",
  option_other: "第 {{turn}} 轮 · {{time}} · {{count}} 个文件",
  unlisted: "另有 {{count}} 项更改未列出，回退同样涵盖它们。",
};
