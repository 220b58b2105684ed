import { join } from "node:path";
import { realPath } from "./paths.ts";

/** Where programs usually keep credentials, under the person's home. */
const SECRETS = [
  ".ssh",
  ".gnupg",
  ".aws",
  ".azure",
  ".kube",
  ".docker",
  ".netrc",
  ".git-credentials",
  ".config/gcloud",
  ".config/gh",
];

/** Real paths, so that a secret kept behind a link is covered where it lies. They need not exist. */
export function secretPaths(userHome: string): string[] {
  return SECRETS.map((name) => realPath(join(userHome, name)));
}
