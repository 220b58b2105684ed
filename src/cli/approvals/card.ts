import { drawAsker, drawCalls } from "../../protocol/card-text.ts";
import type { Approval, ApprovalItem } from "../../protocol/permission.ts";
import { paint } from "../terminal/output.ts";
import { exactLine } from "../terminal/text.ts";

export function drawCard({ items, subagent }: Approval, withChoices = true): string {
  const wants = items[0]?.wants;
  const subject = wants ? ` to reach ${exactLine(wants)}` : "";
  const title = `Approval needed${items.length === 1 ? subject : ` for ${items.length} calls`}`;
  const offersAlways = items.some(({ always }) => always);
  const drawn = [drawAsker({ subagent }) ?? [], drawCalls(items, paint, offersAlways)].flat();
  return ["", paint(["yellow", "bold"], title), ...drawn, "", ...(withChoices ? drawChoices(items) : []), ""].join(
    "\n",
  );
}

function drawChoices(items: ApprovalItem[]): string[] {
  const scopes = [...new Set(items.flatMap(({ always }) => (always ? [exactLine(always)] : [])))];
  const choice = (key: string, meaning: string): string => `  ${paint("bold", key.padEnd(4))}${meaning}`;

  const choices = [choice("y", items.length > 1 ? "allow all, once" : "allow once")];
  if (scopes.length > 0) {
    choices.push(choice("a", `always allow, in this conversation: ${scopes.join("; ")}`));
    choices.push(choice("f", "the same, in every conversation in this folder"));
  }
  if (items.length > 1) choices.push(choice("1 2", "allow only these, and deny the rest"));
  choices.push(choice("n", `deny ${paint("dim", '(to tell the agent why: "n your reason")')}`));
  return choices;
}
