const RUN_ON_OPENING =
  /(?:^|[/\\])(?:\.envrc|\.vscode[/\\](?:tasks|settings|mcp)\.json|\.zed[/\\]settings\.json|[^/\\]*\.code-workspace)$/i;

/**
 * Whether an editor or a shell may run what this file says as it opens the folder. Projects track and generate such
 * files, so a mount over them would break `git switch` and scaffolding.
 */
export function runsOnOpening(path: string): boolean {
  return RUN_ON_OPENING.test(path) && !/(?:^|\/)node_modules\//.test(path);
}
