export const memory = {
  user: "关于你",
  project: "关于此文件夹",
  hint: { user: "用于所有对话。每行一条。", project: "用于此文件夹的对话。每行一条。" },
  folder: "文件夹",
  empty: "还没有内容",
  size: "{{used}} / {{most}} 个字符",
  keepTitle: "在以后的对话中记住这条？",
  forgetTitle: "忘掉这条？",
  added: "记住",
  removed: "忘掉",
};
