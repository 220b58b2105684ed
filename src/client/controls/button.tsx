import { LoaderCircle } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

const TONES = {
  primary: "bg-accent text-on-accent hover:opacity-90",
  plain: "border border-line-strong bg-surface hover:bg-sunken",
  quiet: "text-muted hover:bg-hover hover:text-ink data-popup-open:bg-hover",
  danger: "bg-danger text-on-accent hover:opacity-90",
};

const SHAPES = {
  text: "h-9 shrink-0 px-3.5 pointer-coarse:h-11",
  chip: "h-8 min-w-0 px-2 pointer-coarse:h-10",
  icon: "size-8 shrink-0 pointer-coarse:size-10",
};

interface Look {
  tone?: keyof typeof TONES;
  shape?: keyof typeof SHAPES;
}

/** For a link that looks like a button. */
export function buttonClass({ tone = "plain", shape = "text" }: Look = {}): string {
  const base = "inline-flex items-center justify-center gap-1.5 rounded-lg text-sm font-medium whitespace-nowrap";
  return `${base} transition-colors disabled:pointer-events-none disabled:opacity-40 ${TONES[tone]} ${SHAPES[shape]}`;
}

export function Button({ tone, shape, className = "", ...rest }: Look & ComponentProps<"button">): ReactNode {
  return <button type="button" className={`${buttonClass({ tone, shape })} ${className}`} {...rest} />;
}

export function IconButton({ label, ...rest }: { label: string } & Look & ComponentProps<"button">): ReactNode {
  return <Button tone="quiet" shape="icon" aria-label={label} title={label} {...rest} />;
}

export function Spinner(): ReactNode {
  return <LoaderCircle data-busy className="size-3.5 text-accent motion-safe:animate-spin" />;
}
