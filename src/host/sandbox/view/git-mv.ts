// An overlay cannot rename a folder of its lower layer, and only root may mount one that can. `mv` then copies, but git
// gives up. So before `git mv`, each folder that it names is replaced by a copy, which lies wholly in the upper layer.
// A folder stays as it is if it holds a mount or a read-only folder, since it could not be removed.
const GIT = `git() {
  if [ "$1" = mv ] && command git mv -n "\${@:2}" >/dev/null 2>&1; then
    local name folder mount copy;
    for name in "\${@:2:$#-2}"; do
      [ -d "$name" ] && [ ! -L "\${name%/}" ] && [ "$(stat -fc %T -- "$name")" = overlayfs ] || continue;
      folder=$(realpath -- "$name");
      mount=$(printf %s "$folder" | sed 's/\\\\/\\\\134/g; s/ /\\\\040/g; s/\\t/\\\\011/g');
      if grep -qF -e " $mount/" -e " $mount " /proc/self/mountinfo; then continue; fi;
      [ -z "$(find "$folder" -type d ! -writable -print -quit)" ] || continue;
      copy=$(mktemp -d "\${folder%/*}/.belay-move-XXXXXX") || continue;
      if cp -aT "$folder" "$copy" 2>/dev/null; then rm -rf "$folder" && mv -T "$copy" "$folder" || return;
      else rm -rf "$copy"; fi;
    done;
  fi;
  command git "$@";
}`.replaceAll(/\n */g, " ");

/** For a command in a draft. Its lines keep their numbers. */
export function withGitMove(script: string): string {
  return /\bgit\s+mv\b/.test(script) ? `${GIT}; ${script}` : script;
}
