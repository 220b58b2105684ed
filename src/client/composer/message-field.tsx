import { type KeyboardEvent, type ReactNode, type RefObject, useId, useLayoutEffect, useState } from "react";
import { flushSync } from "react-dom";
import { isDialogOpen } from "../controls/focus.ts";
import { GrowingField } from "../controls/growing-field.tsx";
import { isComposing, isSubmit, isTouchScreen } from "../controls/keys.ts";
import { changeUnsent } from "../state/unsent.ts";
import { t } from "../text/translate.ts";
import type { Command } from "./commands.ts";
import { attachPasted } from "./dropping.ts";
import { SuggestionList } from "./suggestion-list.tsx";
import { type FindFiles, type Suggestion, useSuggestions } from "./suggestions.ts";

interface MessageFieldProps {
  field: RefObject<HTMLTextAreaElement | null>;
  /** What the suggestions line up with. */
  box: RefObject<HTMLElement | null>;
  place: string;
  text: string;
  placeholder: string;
  className: string;
  commands: Command[];
  findFiles?: FindFiles;
  /** The last message, if there is one. */
  recall(): string | undefined;
  onSubmit(steer: boolean): void;
}

/** The text, with its keys and its menus for `@` and `/`. */
export function MessageField(props: MessageFieldProps): ReactNode {
  const { field, box, place, text, placeholder, className, recall, onSubmit } = props;
  const listId = useId();
  const [focused, setFocused] = useState(false);

  // Each of these holds only for the text that it was set for.
  const [caretAt, setCaretAt] = useState({ text, index: text.length });
  const [activeAt, setActiveAt] = useState({ text, index: 0 });
  const [dismissedAt, setDismissedAt] = useState<string>();

  const caret = caretAt.text === text ? caretAt.index : text.length;
  const offered = useSuggestions(text, caret, props);
  const suggestions = focused && dismissedAt !== text ? offered : undefined;
  const items = suggestions?.items ?? [];
  const active = activeAt.text === text && activeAt.index < items.length ? activeAt.index : 0;

  // The person may be in the middle of a word, as when their first message has just opened its conversation.
  useLayoutEffect(
    () => field.current?.setSelectionRange(field.current.value.length, field.current.value.length),
    [field],
  );

  function noteCaret({ value, selectionEnd }: HTMLTextAreaElement): void {
    setCaretAt({ text: value, index: selectionEnd });
  }

  function edit(element: HTMLTextAreaElement): void {
    changeUnsent(place, { text: element.value });
    noteCaret(element);
    setActiveAt({ text: element.value, index: 0 });
    setDismissedAt(undefined);
  }

  function replace(before: string, after = ""): void {
    flushSync(() => {
      changeUnsent(place, { text: before + after });
      setCaretAt({ text: before + after, index: before.length });
    });
    field.current?.setSelectionRange(before.length, before.length);
  }

  function pick({ insert, final }: Suggestion, mayRun = true): void {
    replace(text.slice(0, suggestions?.from) + insert, text.slice(caret));
    if (final && mayRun) onSubmit(false);
  }

  /** Whether the menu took the key. */
  function pressInMenu({ key, shiftKey, ctrlKey, metaKey }: KeyboardEvent): boolean {
    if (!suggestions || shiftKey || ctrlKey || metaKey) return false;
    const item = items[active];

    if (key === "Escape") {
      setDismissedAt(text);
      return true;
    }
    if (item && (key === "ArrowDown" || key === "ArrowUp")) {
      setActiveAt({ text, index: (active + (key === "ArrowUp" ? -1 : 1) + items.length) % items.length });
      return true;
    }
    if (key !== "Enter" && key !== "Tab") return false;

    if (item && !suggestions.stale) pick(item, key === "Enter");
    return Boolean(item || suggestions.stale);
  }

  function press(event: KeyboardEvent): void {
    if (isComposing(event)) return;

    if (pressInMenu(event)) event.stopPropagation();
    else if (isSubmit(event)) onSubmit(event.ctrlKey || event.metaKey);
    else if (event.key === "ArrowUp" && text === "" && !event.altKey) replace(recall() ?? "");
    else return;

    event.preventDefault();
  }

  return (
    <>
      <GrowingField
        ref={field}
        data-composer
        autoFocus={!isTouchScreen() && !isDialogOpen()}
        aria-label={t("composer.message")}
        aria-autocomplete="list"
        aria-controls={items.length > 0 ? listId : undefined}
        aria-activedescendant={items.length > 0 ? `${listId}-${active}` : undefined}
        placeholder={placeholder}
        value={text}
        onChange={({ target }) => edit(target)}
        onSelect={({ currentTarget }) => noteCaret(currentTarget)}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
        onKeyDown={press}
        onPaste={(event) => attachPasted(place, event)}
        className={`w-full shrink-0 px-4 pt-3 pb-1 outline-none pointer-coarse:text-[16px] ${className}`}
      />
      <span aria-live="polite" className="sr-only">
        {items.length > 0 ? t("composer.suggestions.count", { count: items.length }) : suggestions?.note}
      </span>
      {suggestions && (
        <SuggestionList
          id={listId}
          anchor={box}
          suggestions={suggestions}
          active={active}
          onPoint={(index) => setActiveAt({ text, index })}
          onPick={pick}
        />
      )}
    </>
  );
}
