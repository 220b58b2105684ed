export const palette = {
placeholder:"搜索消息、对话和操作",results:"结果",nothing:"没有找到“{{text}}”。所有关键词必须出现在同一条消息中。",more:"更多消息",otherBranch:"其他分支",setting:"设置：{{name}}",theme:"主题：{{name}}",language:"语言：{{name}}",
section:{conversations:"对话",actions:"操作",current:"当前对话",messages:"消息"},
shortcut:{palette:"搜索与操作",new:"新对话",previous:"上一个对话",next:"下一个对话",approval:"前往待处理的审批",message:"前往消息输入框",sidebar:"显示或隐藏对话列表",panel:"显示或隐藏侧边面板",help:"键盘快捷键",send:"发送",newLine:"换行",close:"关闭对话框或面板"},
};
