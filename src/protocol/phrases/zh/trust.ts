import type { Wordings } from "../say.ts";

export const trust: Wordings<"trust"> = {
  linksOut: "是指向项目文件夹之外的链接",
  leadsToSecrets: "指向 Belay 的数据目录或存放凭据的位置",
  notRegular: "不是普通文件",
  tooLarge: "超过 {limit} MB",
  moved: "在读取期间被移动了",
  notOpened: "无法打开（{code}）",
  unusable: "{name} 无法使用：{cause}。",
  serverCode: "MCP 服务器 {name} 的代码",
  cannotStart: "它无法启动。{cause}",
  tooManyEntries: "文件和文件夹超过 {limit} 个",
  tooManyBytes: "大小超过 {limit} MB",
  loadsTooMany: "它加载的文件超过 {limit} 个",
  restsOnTooMany: "它依赖的文件超过 {limit} 个",
  changedMeanwhile: "{folder} 在显示之后发生了变化，因此未被信任。",
  lookAgain: "请重新查看。",
  review: "如需审查：belay trust {folder}",
  notTrusted: "此文件夹未受信任，因此它自带的技能、扩展、MCP 服务器和设置均未加载。",
  lapsed: "此文件夹在你信任之后发生了变化（{changed}），因此它自带的技能、扩展和 MCP 服务器均未加载。",
  ignored: "项目文件夹只能添加拒绝规则和 MCP 服务器。.belay/config.json 中已忽略：{ignored}。",
};
