import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { cacheVariables } from "./home/caches.ts";
import { mirrorVariables } from "./network/mirrors.ts";
import { holdsProxyLogin } from "./network/upstream.ts";
import type { Command } from "./sandbox.ts";

export type Environment = Record<string, string>;

export const USUAL_PATH = "/usr/local/bin:/usr/bin:/bin";

const WINDOWS = "SYSTEMROOT WINDIR COMSPEC PATHEXT USERPROFILE APPDATA LOCALAPPDATA PROGRAMFILES";

/** Who the person is and where their tools are. Whole names only: a prefix would let a token through one day. */
const ALWAYS = names(`
  PATH USER LOGNAME SHELL TZ LANG LANGUAGE LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME
  XDG_CONFIG_HOME XDG_DATA_HOME XDG_DATA_DIRS
  EMAIL GIT_AUTHOR_NAME GIT_AUTHOR_EMAIL GIT_COMMITTER_NAME GIT_COMMITTER_EMAIL GIT_CONFIG_GLOBAL
  CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH
  NODE_PATH NVM_DIR VOLTA_HOME PNPM_HOME COREPACK_HOME BUN_INSTALL ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
  VIRTUAL_ENV CONDA_PREFIX PYTHONPATH PYENV_ROOT PYENV_VERSION
  RUSTUP_HOME RUSTUP_TOOLCHAIN CARGO_HOME GOROOT GOPATH GOMODCACHE GOFLAGS JAVA_HOME ANDROID_HOME DOTNET_ROOT CUDA_HOME
  GEM_HOME GEM_PATH RBENV_ROOT RBENV_VERSION SDKROOT DEVELOPER_DIR PLAYWRIGHT_BROWSERS_PATH ${WINDOWS}`);

const PROXIES = names("HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY");
const CERTIFICATES = names(`
  SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO PIP_CERT`);

/** Where the person's keys and logins are to be had, for a command outside the sandbox. None is a secret itself. */
const LOGINS = names(`
  SSH_AUTH_SOCK SSH_ASKPASS GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS GNUPGHOME DBUS_SESSION_BUS_ADDRESS
  GH_CONFIG_DIR GH_HOST DOCKER_CONFIG KUBECONFIG AWS_PROFILE`);

const DESKTOP = names("HOME TMPDIR TEMP TMP DISPLAY WAYLAND_DISPLAY XDG_RUNTIME_DIR XDG_CACHE_HOME DOCKER_HOST");

/** Nobody is there to page, edit or type a password. */
const UNATTENDED = { TERM: "dumb", PAGER: "cat", GIT_PAGER: "cat", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" };

/** Programs that live in the person's cache folder, and would be lost from sight when commands get another. */
const INSTALLED_IN_CACHE = {
  COREPACK_HOME: "node/corepack",
  PLAYWRIGHT_BROWSERS_PATH: "ms-playwright",
  PUPPETEER_CACHE_DIR: "puppeteer",
  CYPRESS_CACHE_FOLDER: "Cypress",
  POETRY_VIRTUALENVS_PATH: "pypoetry/virtualenvs",
};

/** Left alone, V8 doubles its room for new objects as the turns go by, until that is most of a worker's memory. */
const WORKER_NODE_OPTIONS = "--max-semi-space-size=8";

export function commandEnvironment(host: NodeJS.ProcessEnv, command: Command): Environment {
  const { boundary, outside, env } = command;
  return {
    ...pick(host, ALWAYS),
    ...pick(host, CERTIFICATES),
    ...mirrorVariables(host),
    ...(outside && { ...pick(host, DESKTOP), ...pick(host, LOGINS) }),
    ...UNATTENDED,
    ...Object.fromEntries(boundary.variables.flatMap((name) => (name in host ? [[name, host[name]]] : []))),
    ...withPrograms(host, boundary.programs),
    HOME: boundary.userHome,
    TMPDIR: boundary.own.scratch,
    ...env,
  };
}

/** Belay's own programs run on its own Node, as the person may have none. */
function withPrograms(host: NodeJS.ProcessEnv, programs: string[]): Environment {
  if (programs.length === 0) return {};

  const name = Object.keys(host).find((key) => key.toUpperCase() === "PATH") ?? "PATH";
  return { [name]: [host[name] || USUAL_PATH, ...programs].join(delimiter), BELAY_NODE: process.execPath };
}

/** The conversation's commands and programs share one folder for caches, whichever home each has. */
export function confinedEnvironment(host: NodeJS.ProcessEnv, command: Command, home: string): Environment {
  const { own, userHome } = command.boundary;
  const installed = Object.entries(INSTALLED_IN_CACHE)
    .map(([name, folder]) => [name, join(userHome, ".cache", folder)] as const)
    .filter(([, folder]) => existsSync(folder));

  return {
    ...Object.fromEntries(installed),
    XDG_CACHE_HOME: own.cache,
    XDG_STATE_HOME: join(own.cache, "state"),
    npm_config_cache: join(own.cache, "npm"),
    npm_config_update_notifier: "false",
    BUN_INSTALL_CACHE_DIR: join(own.cache, "bun"),
    PIP_CACHE_DIR: join(own.cache, "pip"),
    GOCACHE: join(own.cache, "go-build"),
    ...cacheVariables(command),
    // Java takes the home folder from the account, not from HOME.
    MAVEN_OPTS: /\s/.test(home) ? "" : `-Duser.home=${home}`,
    ...commandEnvironment(host, command),
    HOME: command.env?.HOME ?? home,
  };
}

/** For a program that the person configured, and that runs outside the sandbox. */
export function serverEnvironment(host: NodeJS.ProcessEnv): Environment {
  return { ...pick(host, new Set([...ALWAYS, ...PROXIES, ...CERTIFICATES, ...DESKTOP])), ...mirrorVariables(host) };
}

/** For a command that no sandbox holds. A proxy that needs a login is left out: Belay's own stands in for it. */
export function plainProxies(host: NodeJS.ProcessEnv): Environment {
  return Object.fromEntries(Object.entries(pick(host, PROXIES)).filter((variable) => !holdsProxyLogin(variable)));
}

export function workerEnvironment(host: NodeJS.ProcessEnv, home: string): Environment {
  const own = { HOME: home, USERPROFILE: home, PI_OFFLINE: "1", NODE_OPTIONS: WORKER_NODE_OPTIONS };
  return { ...pick(host, names("TZ LANG SYSTEMROOT")), ...own };
}

function names(list: string): Set<string> {
  return new Set(list.trim().split(/\s+/));
}

function pick(host: NodeJS.ProcessEnv, wanted: Set<string>): Environment {
  const picked: Environment = {};
  for (const [name, value] of Object.entries(host)) {
    if (value !== undefined && wanted.has(name.toUpperCase())) picked[name] = value;
  }
  return picked;
}
