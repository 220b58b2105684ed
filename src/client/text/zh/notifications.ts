export const notifications = {
  waiting: "等待你审批",
  finished: "已完成",
  failed: "失败",
  interrupted: "已中断",
  paused: "已暂停，等你继续",
  setting: "运行结束或等待审批时通知我",
  denied: "此浏览器已阻止 Belay 的通知。请在网站设置中允许。",
  unavailable: "此浏览器无法在这里显示通知。通知需要 HTTPS，或在本机运行 Belay。",
};
