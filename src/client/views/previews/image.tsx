import { type ReactNode, useEffect, useMemo, useState } from "react";
import { Empty } from "../../controls/placeholders.tsx";
import { t } from "../../text/translate.ts";
import type { Content } from "./content.ts";
import { Footnote, Scroller } from "./parts.tsx";

const CHECKERED = "repeating-conic-gradient(#e9e9e9 0 25%, #fff 0 50%) 0 0 / 16px 16px";

export function ImageView({ content: { name, bytes } }: { content: Content }): ReactNode {
  const [source, setSource] = useState<string>();

  useEffect(() => {
    const address = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    setSource(address);
    return () => URL.revokeObjectURL(address);
  }, [bytes]);

  return source && <Picture key={source} name={name} source={source} />;
}

/** An image runs no script. A `blob:` address, opened in a tab of its own, would have the app's origin; this has none. */
export function SvgView({ content: { name, bytes } }: { content: Content }): ReactNode {
  const source = useMemo(() => {
    const binary = Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");
    return `data:image/svg+xml;base64,${btoa(binary)}`;
  }, [bytes]);

  return <Picture key={source} name={name} source={source} />;
}

function Picture({ name, source }: { name: string; source: string }): ReactNode {
  const [size, setSize] = useState<{ width: number; height: number } | "broken">();
  if (size === "broken") return <Empty text={t("files.badImage")} />;

  return (
    <>
      <Scroller className="flex bg-sunken p-4">
        <img
          src={source}
          alt={name}
          style={{ background: CHECKERED }}
          className="m-auto max-w-full shadow-card"
          onLoad={({ currentTarget: image }) => setSize({ width: image.naturalWidth, height: image.naturalHeight })}
          onError={() => setSize("broken")}
        />
      </Scroller>
      <Footnote notes={[size && t("files.dimensions", size)]} />
    </>
  );
}
