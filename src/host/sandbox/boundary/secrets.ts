import { lstatSync } from "node:fs";
import { isAbsolute, join, sep } from "node:path";
import type { Home } from "../../base/home.ts";
import { isWithin, realPath } from "../../base/paths.ts";
import { attempt, mayHold } from "../inspect.ts";

/**
 * Where programs usually keep credentials, under the person's home. Where such a folder may also hold a toolchain,
 * skills or working trees, only its secret parts are named.
 */
const SECRETS = {
  keys: `.ssh .gnupg .pki .password-store .local/share/keyrings .local/share/kwalletd .Xauthority .vault-token
    .config/op .1password .config/sops .config/age Library/Keychains`,
  logins: `.netrc _netrc .authinfo .git-credentials .config/git/credentials .cache/git/credential .config/gh
    .config/hub .config/glab-cli .subversion/auth .pgpass .my.cnf .mylogin.cnf .env`,
  clouds: `.aws .azure .kube .docker .oci .boto .s3cfg .databrickscfg .terraformrc .terraform.d/credentials.tfrc.json
    .pulumi/credentials.json .fly/config.yml .wrangler .config/.wrangler .config/gcloud .config/doctl .config/rclone
    .config/containers/auth.json .config/helm .config/netlify .config/configstore .local/share/com.vercel.cli`,
  packageManagers: `.npmrc .yarnrc .yarnrc.yml .bunfig.toml .config/pnpm/rc .pypirc .pip/pip.conf .config/pip/pip.conf
    .config/pypoetry/auth.toml .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml .gem/credentials
    .local/share/gem/credentials .bundle/config .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties
    .composer/auth.json .config/composer/auth.json .nuget/NuGet/NuGet.Config .hex/hex.config
    .cache/huggingface/token .cache/huggingface/stored_tokens .huggingface .kaggle`,
  agents: `.claude.json .claude/.credentials.json .claude/settings.json .claude/history.jsonl .claude/projects
    .codex/auth.json .codex/config.toml .codex/history.jsonl .codex/sessions .gemini/oauth_creds.json .gemini/.env
    .codex/.credentials.json .codex/.env .gemini/gemini-credentials.json .gemini/mcp-oauth-tokens.json
    .qwen/settings.json .qwen/.env .qwen/mcp-oauth-tokens.json .local/share/opencode/mcp-auth.json
    .gemini/settings.json .qwen/oauth_creds.json .pi/agent/auth.json .pi/agent/models.json .pi/agent/sessions
    .local/share/opencode/auth.json .config/aionrs .config/github-copilot .config/goose/secrets.yaml .cursor/mcp.json
    .continue .aider.conf.yml .ollama/id_ed25519`,
  browsers: `.mozilla .librewolf .thunderbird .config/mozilla .config/google-chrome .config/chromium
    .config/BraveSoftware .config/microsoft-edge .config/vivaldi .config/opera snap/firefox snap/chromium .var/app
    Library/Safari Library/Cookies Library/Mail Library/Messages AppData/Local/Google/Chrome
    AppData/Local/Microsoft/Edge AppData/Roaming/Mozilla`,
  histories: `.bash_history .zsh_history .zsh_sessions .zhistory .histfile .sh_history .local/share/fish/fish_history
    .local/share/atuin .python_history .node_repl_history .psql_history .mysql_history .sqlite_history
    .rediscli_history .viminfo`,
};

/** Applications that keep tokens in their own data, on Linux and macOS. */
const APPLICATIONS = ["Code/User", "Cursor/User", "Slack", "discord", "Signal", "Bitwarden", "1Password", "Claude"];
const MAC_BROWSERS = ["Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc"];

const NAMES = [
  ...Object.values(SECRETS).flatMap((group) => group.split(/\s+/)),
  ...APPLICATIONS.map((name) => `.config/${name}`),
  ...[...APPLICATIONS, ...MAC_BROWSERS].map((name) => `Library/Application Support/${name}`),
];

/** A file or folder of the home that is a secret, or that holds some. */
interface Place {
  name: string;
  /** The secrets at or under it, by their paths from the folder that it is in. */
  secrets: string[];
  inside: Place[];
}

const PLACES = arrange(NAMES.map((name) => name.split("/")));

/** Variables that move a folder of the home, each with the places in that folder. */
const MOVABLE = Object.entries({
  XDG_CONFIG_HOME: ".config/",
  XDG_DATA_HOME: ".local/share/",
  CARGO_HOME: ".cargo/",
  GRADLE_USER_HOME: ".gradle/",
  CLAUDE_CONFIG_DIR: ".claude/",
  CODEX_HOME: ".codex/",
  QWEN_HOME: ".qwen/",
}).map(([name, usual]) => {
  const inside = NAMES.filter((secret) => secret.startsWith(usual));
  return [name, arrange(inside.map((secret) => secret.slice(usual.length).split("/")))] as const;
});

function arrange(paths: string[][]): Place[] {
  const named = paths.filter((steps) => steps.length > 0);
  return Array.from(
    Map.groupBy(named, ([name]) => name as string),
    ([name, group]) => ({
      name,
      secrets: group.map((steps) => steps.join(sep)),
      inside: arrange(group.map((steps) => steps.slice(1))),
    }),
  );
}

/** Real paths, so that a secret kept behind a link is covered where it lies. They need not exist. `home` is real. */
export function secretPaths(home: string, variable: Home["variable"]): string[] {
  const found: string[] = [];

  // This runs for every tool call, so a folder is listed once, and only the names that it holds are looked at.
  function visit(folder: string, places: Place[]): void {
    const prefix = join(folder, sep);
    const isListed = mayHold(folder);
    for (const { name, secrets, inside } of places) {
      const path = isListed(name) ? locate(prefix + name) : undefined;
      if (path === undefined) {
        for (const secret of secrets) found.push(prefix + secret);
        continue;
      }
      if (secrets.includes(name)) found.push(path);
      if (inside.length > 0) visit(path, inside);
    }
  }
  visit(home, PLACES);

  for (const [name, places] of MOVABLE) {
    const moved = variable(name);
    if (moved && isAbsolute(moved)) visit(attempt(() => realPath(moved)) ?? moved, places);
  }

  // A history is often a link to /dev/null, which must stay usable.
  return found.filter((path) => path !== "/dev/null" && !isWithin(path, home));
}

/** Where a path leads. Nothing if it is missing. */
function locate(path: string): string | undefined {
  try {
    const stats = lstatSync(path, { throwIfNoEntry: false });
    return stats && (stats.isSymbolicLink() ? realPath(path) : path);
  } catch {
    // A loop of links or a closed folder leads nowhere, for a tool as for us.
    return path;
  }
}
