import { child, type Element, findAll, isTrue, valueAt } from "./archive.ts";

/** An equation of Word or PowerPoint, in the manner of LaTeX. Its bare text would make 12 of a half. */
export function readMath(equation: Element): string {
  return `$${write(equation).trim()}$`;
}

function write(element: Element | undefined): string {
  if (!element) return "";

  const part = (name: string): string => write(child(element, name));
  const each = (name: string): string[] => element.children.filter((next) => next.name === name).map(write);
  const setting = (name: string): string | undefined => valueAt(element, `${element.name}Pr`, name);
  const script = (sign: string, name: string): string => part(name) && `${sign}{${part(name)}}`;
  const scripts = (): string => script("_", "sub") + script("^", "sup");

  switch (element.name) {
    case "t":
      return element.text;
    case "del":
      return "";
    case "f":
      return setting("type") === "noBar"
        ? `{${part("num")} \\atop ${part("den")}}`
        : `\\frac{${part("num")}}{${part("den")}}`;
    case "sSub":
    case "sSup":
    case "sSubSup":
      return part("e") + scripts();
    case "sPre":
      return `{}${scripts()}${part("e")}`;
    case "rad":
      return `\\sqrt${part("deg") && `[${part("deg")}]`}{${part("e")}}`;
    case "nary":
      return `${setting("chr") ?? "∫"}${scripts()} ${part("e")}`;
    case "d":
      return `${setting("begChr") ?? "("}${each("e").join(setting("sepChr") ?? "|")}${setting("endChr") ?? ")"}`;
    case "func":
      return `${part("fName")} ${part("e")}`;
    case "limLow":
      return part("e") + script("_", "lim");
    case "limUpp":
      return part("e") + script("^", "lim");
    case "acc":
      return part("e") + (setting("chr") ?? "\u0302");
    case "bar":
      return `\\${setting("pos") === "top" ? "over" : "under"}line{${part("e")}}`;
    case "phant":
      return isTrue(setting("show") ?? "1") ? part("e") : "";
    case "eqArr":
      return each("e").join(" \\\\ ");
    case "m":
      return `\\begin{matrix}${findAll(element, "mr").map(write).join(" \\\\ ")}\\end{matrix}`;
    case "mr":
      return each("e").join(" & ");
    default:
      return element.children.map(write).join("");
  }
}
