import { join } from "node:path";

/** In a workspace. Of two with one name, the earlier wins. */
export const SKILL_PLACES = [join(".agents", "skills"), join(".pi", "skills"), join(".claude", "skills")];
export const TEMPLATE_PLACES = [join(".belay", "prompts"), join(".pi", "prompts")];
