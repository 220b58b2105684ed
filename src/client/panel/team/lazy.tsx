import { type ComponentType, lazy, type ReactNode, Suspense } from "react";

type Views = typeof import("./views.ts");

/** Most conversations have no team, and never load these. */
function onDemand<Props extends object>(pick: (views: Views) => ComponentType<Props>): (props: Props) => ReactNode {
  const View = lazy(async () => ({ default: pick(await import("./views.ts")) }));
  return (props) => (
    <Suspense>
      <View {...props} />
    </Suspense>
  );
}

export const TeamButton = onDemand((views) => views.TeamButton);
export const TeamTab = onDemand((views) => views.TeamTab);
export const SubagentDock = onDemand((views) => views.SubagentDock);
