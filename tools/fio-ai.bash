# Bash completion for fio-ai. Every word comes from the command itself.
# shellcheck shell=bash

_fio_ai() {
    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local program=${COMP_WORDS[0]} command=${COMP_WORDS[1]} words=
    if ((COMP_CWORD == 1)); then
        words=$("$program" --help | awk '/^  [a-z]/ { print $1 }')
    elif [[ $current == -* ]]; then
        words=$("$program" "$command" --help 2>/dev/null | awk '/^  --/ { print $1 }')
    else
        case $previous in
        --size) words=smoke ;;
        --set)
            words=$("$program" options | awk '/^  ai_/ { print $1 "=" }')
            compopt -o nospace 2>/dev/null
            ;;
        run | plan | prepare | search) words=$("$program" list | awk '/^  / { print $1 }') ;;
        list) words=$("$program" list | awk '/^[a-z]/') ;;
        options) words=$("$program" options | awk '/^[a-z]/') ;;
        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _fio_ai fio-ai
