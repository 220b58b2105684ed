export const connection = {
  lost: "连接已断开，正在重连… 如果 Belay 已停止，重新启动后本页会自动同步。",
  unreachable: "Belay 没有响应。",
  unreachableHint: "请确认它仍在运行，然后重试。",
  badReply: "服务器返回了 HTTP {{status}}。",
  noToken: "此浏览器需要 Belay 的链接",
  wrongToken: "此链接无效",
  tokenHint: "只有持有令牌的浏览器才能访问 Belay。请在终端运行以下命令，并打开它输出的完整地址：",
  unconfined: "没有沙箱：命令不受隔离，拥有你的全部权限。",
};
