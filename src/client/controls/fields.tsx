import { createContext, type ReactNode, use, useId } from "react";
import type { Failure } from "../../protocol/failure.ts";

interface Errors {
  /** By the name of the control. */
  errors: Map<string, string>;
  /** A failure that belongs to no control. */
  unplaced?: Failure;
  /** Takes away one control's error, or all. */
  forget(name?: string): void;
}

/** What the `Form` around a control has found. */
export const FormErrors = createContext<Errors>({ errors: new Map(), forget() {} });

interface FieldProps {
  label: string;
  hint?: string;
  /** Its path in the request that its form makes. */
  name?: string;
  /** Renders the control, with the attributes that tie it to its label, its hint and its error. */
  children(control: ErrorAttributes & { id: string; className: string }): ReactNode;
}

export function Field({ label, hint, name, children }: FieldProps): ReactNode {
  const id = useId();
  const hintId = hint ? `${id}-hint` : undefined;
  const [attributes, error] = useFieldError(name ?? id);

  return (
    <div className="flex min-w-0 flex-1 flex-col gap-1.5">
      <label htmlFor={id} className="font-medium text-sm">
        {label}
      </label>
      {children({ id, "aria-describedby": hintId, className: "input", ...attributes })}
      {error}
      {hint && (
        <p id={hintId} className="text-faint text-xs">
          {hint}
        </p>
      )}
    </div>
  );
}

interface ErrorAttributes {
  name: string;
  "aria-invalid"?: true;
  "aria-describedby"?: string;
}

/** The attributes of a control, and its error to show beside it. */
export function useFieldError(name: string): [ErrorAttributes, ReactNode] {
  const id = useId();
  const text = use(FormErrors).errors.get(name);
  if (!text) return [{ name }, null];

  return [
    { name, "aria-invalid": true, "aria-describedby": id },
    <p key={id} id={id} role="alert" className="w-full whitespace-pre-wrap text-danger text-xs wrap-anywhere">
      {text}
    </p>,
  ];
}

interface SegmentsProps<Value extends string> {
  label: string;
  value: Value;
  options: { value: Value; label: string }[];
  onChange(value: Value): void;
}

export function Segments<Value extends string>({ label, value, options, onChange }: SegmentsProps<Value>): ReactNode {
  const name = useId();

  return (
    <fieldset aria-label={label} className="flex w-fit rounded-lg bg-hover p-0.5">
      {options.map((option) => (
        <label
          key={option.value}
          className="relative flex items-center rounded-md px-3 py-1.5 pointer-coarse:py-2 font-medium text-muted text-sm outline-accent has-checked:bg-surface has-checked:text-ink has-checked:shadow-card has-focus-visible:outline-2"
        >
          <input
            type="radio"
            name={name}
            className="absolute inset-0 size-full cursor-pointer opacity-0"
            checked={option.value === value}
            onChange={() => onChange(option.value)}
          />
          {option.label}
        </label>
      ))}
    </fieldset>
  );
}

interface CheckboxProps {
  label: string;
  checked: boolean;
  onChange(checked: boolean): void;
}

export function Checkbox({ label, checked, onChange }: CheckboxProps): ReactNode {
  return (
    <label className="flex w-fit cursor-pointer items-start gap-2 text-sm pointer-coarse:py-1.5">
      <input
        type="checkbox"
        className="mt-0.5 size-4 shrink-0 accent-accent"
        checked={checked}
        onChange={(event) => onChange(event.target.checked)}
      />
      {label}
    </label>
  );
}
