function stepsOf(path: string): string[] {
  return path.split(/[/\\]/).filter(Boolean);
}

/** Names a folder by as much of the end of its path as tells it from the others: `proj`, or `work/proj`. */
export function nameAmong(folders: Iterable<string>): (folder: string) => string {
  const namesakes = Map.groupBy(new Set(folders), (folder) => stepsOf(folder).at(-1));

  return (folder) => {
    const steps = stepsOf(folder);
    const others = (namesakes.get(steps.at(-1)) ?? []).filter((other) => other !== folder).map(stepsOf);
    for (let count = 1; count <= steps.length; count++) {
      const name = steps.slice(-count).join("/");
      if (others.every((other) => other.slice(-count).join("/") !== name)) return name;
    }
    return folder;
  };
}
