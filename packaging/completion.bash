# shellcheck shell=bash
# Completion for the flamewatch programs, read from their --help. Anything else completes as a file name.
_flamewatch() {
    local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} command=("$1") words
    if [ "${1##*/}" = flamewatch ] && [ "$COMP_CWORD" -gt 1 ]; then
        command+=("${COMP_WORDS[1]}")
    fi
    if [[ $word = -* ]]; then
        words=$("${command[@]}" --help 2>/dev/null | sed -n 's/^  \(--[a-z0-9-]*\).*/\1/p')
    elif [ "${1##*/}" = flamewatch ] && [ "$COMP_CWORD" = 1 ]; then
        words=$("$1" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]*\) .*/\1/p')
    elif [[ $before =~ ^--[a-z0-9-]+$ ]]; then
        words=$("${command[@]}" --help 2>/dev/null | sed -n "s/^  $before \([a-z0-9]*|[a-z0-9|]*\).*/\1/p" | tr '|' ' ')
    fi
    mapfile -t COMPREPLY < <(compgen -W "${words:-}" -- "$word")
}
complete -o default -F _flamewatch flamewatch flamewatch-agent flamewatch-collector
