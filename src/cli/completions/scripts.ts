export type Shell = "bash" | "zsh" | "fish";

/**
 * Each asks Belay for lines of a value, a tab and a description, so it never goes out of date. A line `:files` or
 * `:folders` leaves the word to the shell. None of them evaluates what it is told.
 */
export const SCRIPTS: Record<Shell, string> = {
  bash: `_belay() {
  local words value
  read -ra words <<< "\${COMP_LINE:0:COMP_POINT}"
  [[ \${COMP_LINE:COMP_POINT-1:1} == [[:space:]] ]] && words+=("")
  local last=\${words[\${#words[@]}-1]}
  COMPREPLY=()
  while IFS=$'\\t' read -r value _; do
    case $value in
      :files) compopt -o default 2> /dev/null ;;
      :folders) compopt -o dirnames 2> /dev/null ;;
      # Bash replaces only what follows the last = or colon.
      *) printf -v value %q "\${value:\${#last}-\${#2}}"; COMPREPLY+=("$value") ;;
    esac
  done < <(command belay completions bash --suggest -- "\${words[@]:1}" 2> /dev/null)
}
complete -F _belay belay
`,

  zsh: `#compdef belay
_belay() {
  local value about
  local -a choices
  command belay completions zsh --suggest -- "\${(@Q)words[2,CURRENT]}" 2> /dev/null |
    while IFS=$'\\t' read -r value about; do choices+=("\${value//:/\\\\:}\${about:+:$about}"); done
  case $choices[1] in
    '\\:files') compset -P '--*='; _files ;;
    '\\:folders') compset -P '--*='; _files -/ ;;
    *) _describe belay choices ;;
  esac
}
if [[ $funcstack[1] == _belay ]]; then _belay; else compdef _belay belay; fi
`,

  fish: `function __belay_complete
  set -l word (commandline -ct)
  set -l option (string match -r -- '^--[^=]+=' "$word")
  set -l path (string replace -r -- '^--[^=]+=' '' "$word")
  for line in (command belay completions fish --suggest -- (commandline -opc)[2..-1] "$word" 2> /dev/null)
    switch $line
      case :files
        printf '%s\\n' "$option"(__fish_complete_path "$path")
      case :folders
        printf '%s\\n' "$option"(__fish_complete_directories "$path" '')
      case '*'
        printf '%s\\n' $line
    end
  end
end
complete -c belay -f -a '(__belay_complete)'
`,
};
