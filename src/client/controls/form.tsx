import "../text/form-text.ts";
import { type ComponentProps, type ReactNode, type SubmitEvent, use, useEffect, useRef, useState } from "react";
import type { Failure } from "../../protocol/failure.ts";
import type { FieldProblem } from "../../protocol/fields.ts";
import type { Edit } from "../state/edits.ts";
import { language, t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { useWords, wordFailure } from "../text/words.ts";
import { Button, Spinner } from "./button.tsx";
import { Field, FormErrors } from "./fields.tsx";
import { FailureNotice, Notice } from "./notice.tsx";

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | HTMLFieldSetElement;

/** The page's own words, or a failure in the host's. */
type Mistake = string | Failure;

interface FormProps extends Omit<ComponentProps<"form">, "onSubmit"> {
  /** Of the request that it made. */
  failure?: Failure;
  /** The name of the control for a path of that request, where the two differ. */
  nameOf?(path: string): string;
  /** The control that stands for a refusal which names no field. */
  mainField?: string;
  onSubmit(): void;
}

/**
 * Shows each mistake under its control, in the page's language, whether the control's attributes or the host found it.
 * A control's `name` is its path in the request. `FormFailure` shows what belongs to no control.
 */
export function Form({ failure, nameOf, mainField, onSubmit, children, ...rest }: FormProps): ReactNode {
  const form = useRef<HTMLFormElement>(null);
  const [{ errors, unplaced }, setShown] = useState<{ errors: Map<string, Mistake>; unplaced?: Failure }>({
    errors: new Map(),
  });
  const word = useWords();
  const controls = (): Control[] => [...(form.current?.elements ?? [])] as Control[];

  function show(found: [Control, Mistake][], unplaced?: Failure): void {
    setShown({ errors: new Map(found.map(([{ name }, text]) => [name, text])), unplaced });
    for (const [control] of found) control.closest("details")?.setAttribute("open", "");
    found[0]?.[0].focus();
  }

  // biome-ignore lint/correctness/useExhaustiveDependencies: a failure is placed once, when it comes
  useEffect(() => {
    if (!failure) return show([]);

    const isRefusal = failure.layer === "usage" || failure.layer === "config";
    const problems = failure.fields ?? (mainField && isRefusal ? [{ path: mainField }] : []);
    const found = problems.flatMap((problem): [Control, Mistake][] => {
      const path = `${nameOf?.(problem.path) ?? problem.path}.`;
      const control = controls().find(({ name }) => name && path.startsWith(`${name}.`));
      return control ? [[control, wordProblem(problem) ?? failure]] : [];
    });
    show(found, found.length > 0 ? undefined : failure);
  }, [failure]);

  function submit(event: SubmitEvent): void {
    // A dialog's own form is inside this one, as React sees it.
    if (event.target !== event.currentTarget) return;
    event.preventDefault();

    const found = controls().flatMap((control): [Control, Mistake][] => {
      const text = control.name && wordProblem(checkAttributes(control));
      return text ? [[control, text]] : [];
    });
    show(found);
    if (found.length === 0) onSubmit();
  }

  function forget(name?: string): void {
    if (errors.size === 0) return;
    setShown({ unplaced, errors: new Map([...errors].filter(([other]) => name !== undefined && other !== name)) });
  }

  const worded = [...errors].map(([name, mistake]): [string, string] => [
    name,
    typeof mistake === "string" ? mistake : defuse(wordFailure(mistake, word)),
  ]);

  return (
    <form ref={form} noValidate onSubmit={submit} onChange={({ target }) => forget(target.name)} {...rest}>
      <FormErrors value={{ errors: new Map(worded), unplaced, forget }}>{children}</FormErrors>
    </form>
  );
}

function checkAttributes(control: Control): Omit<FieldProblem, "path"> {
  const { validity, min, max, required, value } = control as HTMLInputElement;
  if (validity.badInput) return { code: "number" };
  if (required && !value.trim()) return { code: "required" };
  if (validity.rangeUnderflow) return { code: "atLeast", limit: Number(min) };
  if (validity.rangeOverflow) return { code: "atMost", limit: Number(max) };
  return validity.stepMismatch ? { code: "whole" } : {};
}

function wordProblem({ code, limit = 0 }: Omit<FieldProblem, "path">): string | undefined {
  return code && t(`forms.problem.${code}`, { limit: limit.toLocaleString(language, { maximumFractionDigits: 6 }) });
}

export function FormFailure(): ReactNode {
  return <Refusal failure={use(FormErrors).unplaced} />;
}

/** A failure, in the words that a field would have for it. */
export function Refusal({ failure }: { failure?: Failure }): ReactNode {
  const problem = wordProblem(failure?.fields?.[0] ?? {});
  return problem ? <Notice level="error">{problem}</Notice> : <FailureNotice failure={failure} />;
}

interface SaveRowProps {
  edit: Pick<Edit<unknown>, "state" | "busy" | "discard">;
  label?: string;
  savedText?: string;
}

/** The end of a form that edits what is stored. */
export function SaveRow({ edit: { state, busy, discard }, label, savedText }: SaveRowProps): ReactNode {
  const { forget } = use(FormErrors);

  return (
    <>
      <FormFailure />
      <div className="flex flex-wrap items-center justify-end gap-x-3 gap-y-2">
        {busy && <Spinner />}
        <span role="status" className="text-muted text-sm">
          {state === "saved" ? (savedText ?? t("forms.saved")) : state && t("forms.unsaved")}
        </span>
        {state === "unsaved" && (
          <Button
            tone="quiet"
            disabled={busy}
            onClick={() => {
              discard();
              forget();
            }}
          >
            {t("forms.discard")}
          </Button>
        )}
        <Button type="submit" tone="primary" disabled={busy || state !== "unsaved"}>
          {label ?? t("common.save")}
        </Button>
      </div>
    </>
  );
}

interface TextFieldProps extends Omit<ComponentProps<"input">, "onChange"> {
  label: string;
  hint?: string;
  onChange(value: string): void;
}

export function TextField({ label, hint, name, onChange, ...rest }: TextFieldProps): ReactNode {
  return (
    <Field label={label} hint={hint} name={name}>
      {(control) => (
        <input
          {...control}
          autoComplete="off"
          spellCheck={false}
          {...rest}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  );
}

interface NumberFieldProps extends Omit<TextFieldProps, "value" | "onChange"> {
  value: number | null | undefined;
  /** With nothing while the field is empty. */
  onChange(value: number | undefined): void;
}

/** The host knows the bounds. With `step={1}`, the number must be whole. */
export function NumberField({ value, onChange, ...rest }: NumberFieldProps): ReactNode {
  return (
    <TextField
      type="number"
      step="any"
      {...rest}
      value={value ?? ""}
      onChange={(text) => onChange(text === "" ? undefined : Number(text))}
    />
  );
}

interface LinesFieldProps {
  label: string;
  hint?: string;
  name: string;
  placeholder?: string;
  /** With its empty lines, which `filledLines` drops. */
  value: string[] | undefined;
  onChange(lines: string[]): void;
}

export function LinesField({ value = [], placeholder, onChange, ...field }: LinesFieldProps): ReactNode {
  return (
    <Field hint={t("forms.onePerLine")} {...field}>
      {(control) => (
        <textarea
          {...control}
          rows={2}
          spellCheck={false}
          placeholder={placeholder}
          value={value.join("\n")}
          onChange={({ target }) => onChange(target.value.split("\n"))}
        />
      )}
    </Field>
  );
}

export function filledLines(lines: string[] = []): string[] {
  return lines.map((line) => line.trim()).filter(Boolean);
}

/** The part of a form that most people never need. */
export function More({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <details className="text-sm">
      <summary className="w-fit cursor-pointer text-muted pointer-coarse:py-2">{title}</summary>
      <div className="mt-3 space-y-4">{children}</div>
    </details>
  );
}
