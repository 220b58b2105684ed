import { type Row, reads, row, under } from "./row.ts";

const git = (subcommands: string): string => under("git", subcommands);
const DISCARDS = "throws away changes that are not committed";
const LISTING = /^(?:-[avrl]+|--(?:list|all|remotes|verbose|show-current|merged|no-merged|sort=.*|format=.*))$/;

export const GIT: Row[] = [
  row(
    "destructive",
    git("push"),
    "overwrites or deletes history on the remote",
    ["git push -f", "git push origin :old"],
    {
      any: /^-[a-z]*[fd]|^--(?:for|de|mi|pru)|^[+:]/,
    },
  ),
  row("destructive", git("reset"), DISCARDS, ["git reset --hard", "git -C app reset --hard HEAD~"], {
    any: /^--(?:h|me)/,
  }),
  row("destructive", git("checkout, switch"), DISCARDS, ["git checkout -- a", "git checkout ."], {
    any: /^(?:--|\.\/?|-[a-z]*[fBC]|--(?:force|discard|ours|theirs).*)$/,
  }),
  row("changing", git("restore"), "changes what is staged", ["git restore --staged a"], {
    shape: /^--staged\0(?:[^-\0][^\0]*\0)*$/,
  }),
  row("destructive", git("restore"), DISCARDS, ["git restore a"]),
  reads(git("clean"), ["git clean -nd"], { shape: /^(?:-[dx]*n[dx]*|--dry-run)\0$/ }),
  row("destructive", git("clean, rm"), "deletes files", ["git clean -fdx", "git rm a"]),
  row("destructive", git("branch, tag"), "deletes or replaces a branch or tag", ["git branch -D old"], {
    any: /^-[a-z]*[dDfMC]|^--(?:d|forc)/,
  }),
  row(
    "destructive",
    git("stash drop, stash clear, reflog expire, reflog delete, prune, filter-branch, filter-repo, worktree remove"),
    "throws away saved work or history",
    ["git stash drop"],
  ),

  row(
    "unknown",
    git("diff, log, show, grep, cat-file, fetch, pull, push, clone, rebase"),
    "is told to run another program",
    ["git rebase -x ./x main", "git grep -Ox a"],
    {
      any: /^--(?:ext-d|textc|filters|open|upload|receive|exec|config|templ)|^-[a-zA-Z]*O|^-x|^ext::/,
    },
  ),
  row(
    "changing",
    git("diff, log, show, shortlog, blame, rev-list, stash list, stash show, reflog"),
    "writes a file",
    ["git diff --output=a"],
    {
      any: /^--ou/,
    },
  ),
  reads(git("branch, tag, remote"), ["git branch -a", "git remote -v", "git tag"], { every: LISTING }),
  reads(git("config"), ["git config user.name", "git config --list"], {
    shape: /^(?:--(?:global|local|get|get-all)\0)*(?:--list|-l|\w+\.[\w.-]+)\0$/,
  }),
  row("unknown", git("config"), "changes git's settings, which can name programs to run", ["git config core.pager x"]),
  reads(
    git(`status, diff, log, show, shortlog, blame, grep, describe, rev-parse, rev-list, ls-files, ls-tree, cat-file,
      merge-base, show-ref, check-ignore, reflog, stash list, stash show, worktree list, remote get-url, version`),
    ["git status", "git --no-pager log --oneline"],
  ),

  row("changing", git("push"), "publishes commits", ["git push origin main"]),
  row("changing", git("checkout"), "switches branch, or replaces the files that it names", ["git checkout -b topic"]),
  row(
    "changing",
    git(`add, commit, switch, branch, tag, stash, merge, rebase, cherry-pick, revert, reset, mv, apply, am, init, clone,
      fetch, pull, remote, worktree add`),
    "changes the repository",
    ["git commit -m 'rm -rf'", "git add -A"],
  ),
];
