export { SubagentDock } from "./subagent-dock.tsx";
export { TeamButton, TeamTab } from "./team-tab.tsx";
