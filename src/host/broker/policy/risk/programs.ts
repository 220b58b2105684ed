import { changes, destroys, doubts, type Row, reads, runs } from "./assessment.ts";

const RUNS_PROGRAM = "is told to run another program";
const WRITES_FILE = "writes a file";
/** Options, then one script that prints or deletes lines by number, or substitutes, and then files. */
const SIMPLE_SED =
  /^(?:-[nEr]+\0)*(?:[\d$]+(?:,[\d$]+)?[pdq]|s\/[^/\\[\n\0]*\/[^/\\\n\0]*\/[gip]*)\0(?:[^-\0][^\0]*\0)*$/;

/** The shell's own commands, and the programs that every system has. */
const SYSTEM: Row<string>[] = [
  destroys("rm, unlink, rimraf", "deletes files", ["rm a", "/bin/rm -rf build"]),
  destroys("shred, truncate", "wipes what files hold", ["shred a", "truncate -s 0 log"]),
  destroys("dd", "writes over a file or a disk", ["dd if=a of=b"], { any: /^of=/ }),
  destroys("mkfs, wipefs, fdisk, sfdisk, parted, mkswap", "can erase a disk", ["mkfs.ext4 disk.img"]),
  destroys("kill, pkill, killall", "ends processes", ["kill 123"]),
  destroys("shutdown, reboot, halt, poweroff", "stops the machine", ["reboot"]),
  destroys("crontab", "removes all scheduled jobs", ["crontab -r"], { any: /^-r$/ }),
  destroys("rsync", "deletes files", ["rsync -a --delete a/ b/"], { any: /^--(?:del|remove-source)/ }),
  destroys("chmod, chown, chgrp", "changes the rights of a whole tree", ["chmod -R 777 ."], {
    any: /^-[a-z]*R|^--rec/,
  }),
  changes("chmod, chown, chgrp", "changes a file's rights", ["chmod +x run.sh"]),

  destroys("find", "deletes what it finds", ["find . -name '*.o' -delete"], { any: /^-delete$/ }),
  changes("find", WRITES_FILE, ["find . -fprint list"], { any: /^-f(?:print|ls)/ }),
  doubts("fd", RUNS_PROGRAM, ["fd -x rm"], { any: /^-[a-zA-Z]*[xX]|^--exec/ }),
  doubts("rg", RUNS_PROGRAM, ["rg --pre ./x a"], { any: /^--(?:pre|hostname-bin)/ }),
  doubts("sort", RUNS_PROGRAM, ["sort --compress-program=x"], { any: /^--co/ }),
  changes("sort, tree", WRITES_FILE, ["sort -uo b a"], { any: /^-[a-zA-Z]*o|^--o/ }),
  doubts("printf, test, [", "sets or evaluates a variable", ["printf -v PATH x"], { any: /^-v/ }),
  reads("find, fd, rg, sort, tree, printf, test, [", ["find . -name '*.ts'", "rg -n todo", "[ -f a ]"]),

  reads("sed", ["sed -n 1,20p a", "sed 's/a/b/g' a"], { shape: SIMPLE_SED }),
  doubts("sed", "edits files in place, by a script that can also run commands", ["sed -i s/a/b/ a"], {
    any: /^-[a-zA-Z]*i|^--i/,
  }),
  doubts("sed, awk, gawk", "runs a script that can write files and run commands", ["awk '{print $1}' a"]),
  reads("uniq", ["uniq -c", "uniq a"], { shape: /^(?:-[^\0]+\0)*(?:[^\0]+\0)?$/ }),
  changes("uniq", WRITES_FILE, ["uniq a b"]),
  reads("date, hostname", ["date +%F", "hostname"], { every: /^(?:\+|-u$|-I|-R$)/ }),
  reads("command", ["command -v node"], { shape: /^-[vV]\0/ }),
  reads("set", ["set -euo pipefail"], { every: /^(?:[-+][euxo]+|pipefail)$/ }),
  reads(
    `ls, cat, tac, head, tail, wc, nl, cut, tr, paste, join, comm, column, fold, rev, grep, egrep, fgrep, diff, cmp, jq,
     stat, du, df, od, hexdump, strings, md5sum, sha1sum, sha256sum, shasum, cksum, basename, dirname, realpath,
     readlink, pwd, cd, echo, seq, expr, true, false, :, exit, sleep, which, type, whoami, id, uname, nproc, uptime,
     free, ps, pgrep, printenv`,
    ["ls -la", "grep -rn 'rm -rf' .", "echo rm"],
  ),

  changes("mkdir, touch, mktemp, mkfifo, ln", "creates files, folders or links", ["mkdir -p a/b", "touch m"]),
  changes("cp, mv", "can replace the files at its destination", ["cp a b", "mv a b"]),
  changes("rmdir", "removes empty folders", ["rmdir a"]),
  changes("tee, patch", "writes files", ["tee log"]),
  doubts("tar, zip", RUNS_PROGRAM, ["tar xf a --to-command=x"], {
    any: /^--(?:to-c|use-c|checkp|rsh|info|unzip)|^-(?:I|F|TT)/,
  }),
  destroys("tar", "deletes files", ["tar cf a.tar a --remove-files"], { any: /^--(?:remove|delete)/ }),
  changes("tar, zip, unzip, gzip, gunzip, xz", "packs or unpacks files", ["tar xzf a.tgz", "unzip a.zip"]),

  destroys("curl", "asks a server to delete something", ["curl -X DELETE example.com/a"], {
    any: /^(?:-X|--request=)?DELETE$/i,
  }),
  doubts("curl, wget, ssh, scp, rsync, nc", "talks to another machine", ["curl example.com"]),
  doubts("bash, sh, dash, zsh, source, .", "runs a script that is not shown here", ["bash build.sh", "sh"]),
];

const git = (subcommands: string): string => under("git", subcommands);
const DISCARDS = "throws away changes that are not committed";
const LISTING = /^(?:-[avrl]+|--(?:list|all|remotes|verbose|show-current|merged|no-merged|sort=.*|format=.*))$/;

const GIT: Row<string>[] = [
  destroys(git("push"), "overwrites or deletes history on the remote", ["git push -f", "git push origin :old"], {
    any: /^-[a-z]*[fd]|^--(?:for|de|mi|pru)|^[+:]/,
  }),
  destroys(git("reset"), DISCARDS, ["git reset --hard", "git -C app reset --hard HEAD~"], { any: /^--(?:h|me)/ }),
  destroys(git("checkout, switch"), DISCARDS, ["git checkout -- a", "git checkout ."], {
    any: /^(?:--|\.\/?|-[a-z]*[fBC]|--(?:force|discard|ours|theirs).*)$/,
  }),
  changes(git("restore"), "changes what is staged", ["git restore --staged a"], {
    shape: /^--staged\0(?:[^-\0][^\0]*\0)*$/,
  }),
  destroys(git("restore"), DISCARDS, ["git restore a"]),
  reads(git("clean"), ["git clean -nd"], { shape: /^(?:-[dx]*n[dx]*|--dry-run)\0$/ }),
  destroys(git("clean, rm"), "deletes files", ["git clean -fdx", "git rm a"]),
  destroys(git("branch, tag"), "deletes or replaces a branch or tag", ["git branch -D old"], {
    any: /^-[a-z]*[dDfMC]|^--(?:d|forc)/,
  }),
  destroys(
    git("stash drop, stash clear, reflog expire, reflog delete, prune, filter-branch, filter-repo, worktree remove"),
    "throws away saved work or history",
    ["git stash drop"],
  ),

  doubts(
    git("diff, log, show, grep, cat-file, fetch, pull, push, clone, rebase"),
    "is told to run another program",
    ["git rebase -x ./x main", "git grep -Ox a"],
    { any: /^--(?:ext-d|textc|filters|open|upload|receive|exec|config|templ)|^-[a-zA-Z]*O|^-x|^ext::/ },
  ),
  changes(
    git("diff, log, show, shortlog, blame, rev-list, stash list, stash show, reflog"),
    "writes a file",
    ["git diff --output=a"],
    { any: /^--ou/ },
  ),
  reads(git("branch, tag, remote"), ["git branch -a", "git remote -v", "git tag"], { every: LISTING }),
  reads(git("config"), ["git config user.name", "git config --list"], {
    shape: /^(?:--(?:global|local|get|get-all)\0)*(?:--list|-l|\w+\.[\w.-]+)\0$/,
  }),
  doubts(git("config"), "changes git's settings, which can name programs to run", ["git config core.pager x"]),
  reads(
    git(`status, diff, log, show, shortlog, blame, grep, describe, rev-parse, rev-list, ls-files, ls-tree, cat-file,
      merge-base, show-ref, check-ignore, reflog, stash list, stash show, worktree list, remote get-url, version`),
    ["git status", "git --no-pager log --oneline"],
  ),

  changes(git("push"), "publishes commits", ["git push origin main"]),
  changes(git("checkout"), "switches branch, or replaces the files that it names", ["git checkout -b topic"]),
  changes(
    git(`add, commit, switch, branch, tag, stash, merge, rebase, cherry-pick, revert, reset, mv, apply, am, init, clone,
      fetch, pull, remote, worktree add`),
    "changes the repository",
    ["git commit -m 'rm -rf'", "git add -A"],
  ),
];

const NODE = "npm, pnpm, yarn, bun";
const CONTAINERS = "docker, podman";
const INTERPRETERS = "node, python, python3, ruby, perl, php, deno, java";

/** Package managers, interpreters, and the clients of services. */
const DEVELOPMENT: Row<string>[] = [
  reads(`${NODE}, ${INTERPRETERS}, git, cargo, rustc, pip, make, docker`, ["node --version"], {
    shape: /^--version\0$/,
  }),
  reads(`${under("npm, pnpm", "ls, list, outdated, view, why")}, ${under("pip, pip3", "list, show, freeze")}`, [
    "npm ls",
  ]),
  destroys(
    `${under(NODE, "publish, unpublish")}, cargo publish, twine upload, gem push`,
    "changes a public release, which cannot be undone",
    ["npm publish"],
  ),
  runs(
    `${under(NODE, "install, i, ci, add, update")}, ${under("pip, pip3, cargo, gem, apt, apt-get, brew", "install")}`,
    "installs packages, which can run code of their own",
    ["npm install", "pip install requests"],
  ),
  runs(
    `${under(NODE, "test, run, start, build")}, ${under("cargo, go", "build, test, run")}, uv run, make, pytest, mvn, gradle`,
    "runs the project's own code",
    ["npm test", "make"],
  ),
  runs("python -m, python3 -m, node --test", "runs the project's own code", ["python3 -m pytest", "node --test"]),
  doubts(INTERPRETERS, "runs a program, which can do anything", ["python3 -c 'print(1)'"]),

  destroys(
    under(
      CONTAINERS,
      "rm, rmi, kill, system prune, image prune, container prune, volume rm, volume prune, compose down",
    ),
    "removes containers or their data",
    ["docker system prune -af"],
  ),
  reads(under(CONTAINERS, "ps, images, logs, inspect"), ["docker ps -a"]),
  destroys(
    "kubectl, helm, terraform, tofu, pulumi, aws, gcloud, az, gh",
    "deletes remote resources",
    ["kubectl -n a delete pod b", "aws s3 rm s3://a/b", "terraform destroy"],
    { any: /^(?:-?destroy|delete(?:-.*)?|terminate-.*|uninstall|drain|rm|rb)$/ },
  ),
  reads(under("kubectl", "get, describe, logs"), ["kubectl get pods"]),
  destroys("dropdb, dropuser", "deletes a database or its user", ["dropdb shop"]),
  destroys("redis-cli, mysqladmin", "deletes data", ["redis-cli flushall"], {
    any: /^(?:flushall|flushdb|del|unlink|drop)$/i,
  }),
];

/** A row's subject is the leading words of commands, with commas between them. */
export const ROWS: Row<string>[] = [...SYSTEM, ...GIT, ...DEVELOPMENT];

/** `under("git", "add, commit")` is "git add, git commit". */
function under(programs: string, subcommands: string): string {
  return splitNames(programs)
    .flatMap((program) => splitNames(subcommands).map((subcommand) => `${program} ${subcommand}`))
    .join(", ");
}

export function splitNames(names: string): string[] {
  return names.split(/,\s*/);
}
