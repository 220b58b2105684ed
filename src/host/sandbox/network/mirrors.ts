import { isWithin, realPath } from "../../base/paths.ts";
import { packageSettings } from "../home/settings.ts";
import { attempt, readSmallFile } from "../inspect.ts";

/** Variables that say where packages come from. */
const VARIABLES = new RegExp(
  `^(?:${`NPM_CONFIG_REGISTRY YARN_REGISTRY YARN_NPM_REGISTRY_SERVER COREPACK_NPM_REGISTRY BUN_CONFIG_REGISTRY
  PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL
  UV_INSECURE_HOST UV_PYTHON_INSTALL_MIRROR PYTHON_BUILD_MIRROR_URL CONDA_CHANNEL_ALIAS
  GOPROXY GOSUMDB GOPRIVATE GONOPROXY GONOSUMDB GOINSECURE RUSTUP_DIST_SERVER CARGO_REGISTRIES_\\w+_INDEX
  MVNW_REPOURL NVM_NODEJS_ORG_MIRROR PLAYWRIGHT_DOWNLOAD_HOST ELECTRON_MIRROR`.replaceAll(/\s+/g, "|")})$`,
  "i",
);

const SYSTEM_FILES = ["/etc/pip.conf", "/etc/uv/uv.toml"];

/** A line that sets a mirror, or that goes on with a list of them. Not a comment. */
const SETTING = /^\s*(?:https?:|<url>|[^#;<=\s]*(?:registry|index|url|goproxy))/i;
const LOGIN = /(?<=:\/\/)[^\s/?]*@/g;
const QUERY = /(?<=:\/\/[^\s/?]+\/[^\s?]*)\?\S*/g;
const ADDRESS = /https?:\/\/[^\s"'<>,|]+/gi;

/** The person's variables for mirrors. An address keeps no login and no query, either of which may be a secret. */
export function mirrorVariables(env: NodeJS.ProcessEnv): Record<string, string> {
  const named = Object.entries(env).filter(([name]) => VARIABLES.test(name));
  const bare = named.map(([name, value = ""]) => [name, value.replace(LOGIN, "").replace(QUERY, "")] as const);
  // What still has an @ has a login that was not written as a URL needs it, and its end cannot be told.
  return Object.fromEntries(bare.filter(([, value]) => !value.includes("@")));
}

/** The hosts, as in a URL, that the person's own settings name as package mirrors. No file counts that an agent can write. */
export function findMirrors(env: NodeJS.ProcessEnv, userHome: string, writable: string[] = []): string[] {
  const isTheirs = (file: string): boolean => !writable.some((folder) => isWithin(folder, file));
  const named = [...packageSettings({ userHome, variable: (name) => env[name] }), ...SYSTEM_FILES].filter(isTheirs);
  const files = named.map((file) => attempt(() => realPath(file)) ?? file).filter(isTheirs);
  const lines = files.flatMap((file) => readSmallFile(file).split(/\r?\n/));
  const settings = [...Object.values(mirrorVariables(env)), ...lines.filter((line) => SETTING.test(line))];
  return [...new Set((settings.join("\n").match(ADDRESS) ?? []).flatMap((address) => URL.parse(address)?.host ?? []))];
}
