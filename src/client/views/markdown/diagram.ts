import mermaid from "@mermaid-js/mermaid-base";

/** The kinds that replies hold most. Any other stays code. */
const registering = mermaid.registerPlugins([
  { id: "class", loader: () => import("@mermaid-js/diagram-class") },
  { id: "er", loader: () => import("@mermaid-js/diagram-er") },
  { id: "flowchart", loader: () => import("@mermaid-js/diagram-flowchart") },
  { id: "gantt", loader: () => import("@mermaid-js/diagram-gantt") },
  { id: "pie", loader: () => import("@mermaid-js/diagram-pie") },
  { id: "sequence", loader: () => import("@mermaid-js/diagram-sequence") },
  { id: "state", loader: () => import("@mermaid-js/diagram-state") },
]);

/** For an `img`, in which an SVG can neither run nor fetch anything. */
export async function drawDiagram(source: string): Promise<{ src: string; width: number; height: number }> {
  await registering;
  const { svg, width, height } = await mermaid.render("diagram", source, { config: { theme: "auto" } });
  return { src: `data:image/svg+xml,${encodeURIComponent(svg.toWellFormed())}`, width, height };
}
