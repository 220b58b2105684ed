import type { ReactNode } from "react";
import { Field } from "../../controls/fields.tsx";

interface JsonFieldProps {
  label: string;
  hint: string;
  value: string;
  onChange(value: string): void;
}

export function JsonField({ label, hint, value, onChange }: JsonFieldProps): ReactNode {
  return (
    <Field name="json" label={label} hint={hint}>
      {(control) => (
        <textarea
          {...control}
          className={`${control.className} h-auto py-2 font-mono text-code`}
          required
          rows={8}
          spellCheck={false}
          value={value}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  );
}
