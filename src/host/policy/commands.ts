import type { Reason } from "../../protocol/permission.ts";
import { isHidden } from "../boundary/boundary.ts";
import { isWithin } from "../boundary/paths.ts";
import type { Need } from "../tools/tool.ts";
import { allow, askUnlessGranted, deny, type Ruling, type Situation } from "./ruling.ts";

const UNCONFINED: Reason = {
  code: "unconfined",
  text: "No sandbox works here, so the command runs unconfined, with all your rights.",
};

type NeedOf<Kind> = Extract<Need, { kind: Kind }>;

export function ruleOnCommand({ command, confined }: NeedOf<"command">, situation: Situation): Ruling {
  if (!confined && situation.config.sandbox.askWhenUnconfined) return { kind: "ask", reasons: [UNCONFINED] };
  if (situation.mode === "yolo") return allow("mode", "yolo");
  return askUnlessGranted(situation, [{ key: `exactly ${command}`, scope: "this exact command" }]);
}

export function ruleOnNetwork({ why }: NeedOf<"network">): Ruling {
  const text = `It asks for the network, which also reaches the services on this machine.${quote(why)}`;
  return { kind: "ask", reasons: [{ code: "network", text }] };
}

export function ruleOnMount({ path, why }: NeedOf<"mount">, { boundary }: Situation): Ruling {
  if (isHidden(boundary, path) || boundary.hidden.some((secret) => isWithin(path, secret))) {
    return deny("boundary", `${path} is or holds Belay's home or a place for credentials. Ask for a narrower path.`);
  }
  return { kind: "ask", reasons: [{ code: "mount", text: `It asks to write in ${path}.${quote(why)}` }] };
}

function quote(why: string | undefined): string {
  return why ? ` The model's reason: ${why}` : "";
}
