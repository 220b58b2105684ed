import {
  ChevronRight,
  File,
  FileCode,
  FileImage,
  FileSpreadsheet,
  FileText,
  type LucideIcon,
  Unlink,
} from "lucide-react";
import { type KeyboardEvent, type ReactNode, useRef, useState } from "react";
import { VList, type VListHandle } from "virtua";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { type FileKind, kindOf } from "../../views/previews/kinds.ts";
import type { Row } from "./rows.ts";

const ICONS: Record<FileKind, LucideIcon> = {
  text: File,
  markdown: FileText,
  pdf: FileText,
  office: FileText,
  document: FileText,
  outline: FileText,
  table: FileSpreadsheet,
  html: FileCode,
  image: FileImage,
  svg: FileImage,
};

interface TreeProps {
  id: string;
  rows: Row[];
  selected?: string;
  onChoose(row: Row): void;
}

/** One tab stop. Arrows, Home, End and a first letter move in it; Enter and Space choose. */
export function Tree({ id, rows, selected, onChoose }: TreeProps): ReactNode {
  const list = useRef<VListHandle>(null);
  const [activeKey, setActiveKey] = useState<string>();
  const active = Math.max(
    rows.findIndex(({ key }) => key === activeKey),
    0,
  );

  function moveTo(index: number): void {
    if (!rows[index]) return;
    setActiveKey(rows[index].key);
    list.current?.scrollToIndex(index, { align: "nearest" });
  }

  function moveToLetter(letter: string): void {
    const starts = ({ name }: Row): boolean => name.toLowerCase().startsWith(letter.toLowerCase());
    const next = rows.findIndex((row, index) => index > active && starts(row));
    moveTo(next >= 0 ? next : rows.findIndex(starts));
  }

  function handleKey(event: KeyboardEvent): void {
    const row = rows[active];
    if (!row || event.ctrlKey || event.metaKey || event.altKey) return;

    const parent = rows.findLastIndex(({ depth }, index) => index < active && depth < row.depth);
    const actions: Record<string, () => void> = {
      ArrowDown: () => moveTo(active + 1),
      ArrowUp: () => moveTo(active - 1),
      Home: () => moveTo(0),
      End: () => moveTo(rows.length - 1),
      ArrowRight: () => (row.expanded ? moveTo(active + 1) : row.kind === "folder" && onChoose(row)),
      ArrowLeft: () => (row.expanded ? onChoose(row) : moveTo(parent)),
      Enter: () => onChoose(row),
      " ": () => onChoose(row),
    };
    const action = actions[event.key] ?? (event.key.length === 1 && (() => moveToLetter(event.key)));
    if (!action) return;

    event.preventDefault();
    action();
  }

  return (
    <VList
      ref={list}
      id={id}
      role="tree"
      tabIndex={0}
      aria-label={t("files.tree")}
      aria-activedescendant={`${id}-${active}`}
      className="group min-h-0 flex-1 px-2 outline-none"
      onKeyDown={handleKey}
      data={rows}
      keepMounted={[active]}
    >
      {(row, index) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents lint/a11y/useFocusableInteractive: the tree has the focus and the keys
        <div
          key={row.key}
          id={`${id}-${index}`}
          role="treeitem"
          aria-level={row.depth + 1}
          aria-expanded={row.expanded}
          aria-selected={row.path === selected}
          aria-disabled={row.kind === "closed" || row.kind === "note"}
          title={row.kind === "closed" ? t("files.closed") : row.name}
          style={{ paddingLeft: `${0.5 + row.depth * 0.875}rem` }}
          className={`flex min-h-7 cursor-pointer select-none items-center gap-1.5 rounded-md pr-2 text-sm outline-accent -outline-offset-2 hover:bg-hover aria-disabled:cursor-default aria-disabled:bg-transparent aria-disabled:text-faint aria-selected:bg-accent-soft pointer-coarse:min-h-10 ${index === active ? "group-focus-visible:outline-2" : ""}`}
          onClick={() => {
            setActiveKey(row.key);
            onChoose(row);
          }}
        >
          <Label row={row} />
        </div>
      )}
    </VList>
  );
}

function Label({ row: { kind, name, depth, expanded, place } }: { row: Row }): ReactNode {
  if (kind === "note") return <span className="py-1 wrap-anywhere">{name}</span>;

  const Icon = { folder: ChevronRight, closed: Unlink, file: ICONS[kindOf(name)] }[kind];
  return (
    <>
      <Icon className={`text-faint ${expanded ? "rotate-90" : ""}`} />
      <span className={`truncate ${kind === "folder" && depth === 0 ? "font-medium" : ""}`}>
        <Visible text={name} />
      </span>
      {place && (
        <span className="flex-1 truncate text-faint text-xs">
          <Visible text={place} />
        </span>
      )}
    </>
  );
}
