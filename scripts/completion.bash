# shellcheck shell=bash
# Completion for siftfs. It needs nothing from the bash-completion package.

# Offers each line of the input that starts with $1, in place of the end of it that is $2.
_siftfs_offer() {
    local line start=$((${#1} - ${#2}))
    while IFS= read -r line; do
        [[ $line != "$1"* ]] || COMPREPLY+=("${line:start}")
    done
    [[ ${COMPREPLY[0]-} != *[=/] ]] || compopt -o nospace 2>/dev/null
}

_siftfs_option() {
    local option=${1##*,} before
    before=${1%"$option"}
    case $option in
    state=* | cache=*) compgen -d -P "$before${option%%=*}=" -S / -- "${option#*=}" ;;
    sources=*)
        compgen -d -P "${before}sources=" -S / -- "${option#*=}"
        compgen -f -X '!*.ini' -P "${before}sources=" -- "${option#*=}"
        ;;
    *)
        compgen -P "$before" -W 'state= cache= cache_size= memory= threads= sources= append_only
            allow_other ro noexec' -- "$option"
        ;;
    esac
}

# The inputs below the folder $1, and the leaves, for the query path $2.
_siftfs_path() {
    local folder=${1/#\~/$HOME}
    (cd -- "$folder" 2>/dev/null && compgen -f -S / -- "$2")
    compgen -P "${2%"${2##*/}"}" -W 'out.csv out.tsv out.txt out.json out.jsonl out.xml out.avro
        out.parquet out.sqlite out.xlsx out.svg follow.csv follow.jsonl count schema plan error
        rejects.csv' -- "${2##*/}"
}

_siftfs() {
    local words word operands=() i
    # Bash itself splits words at = and : as well.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}."
    word=${words[-1]%.}
    for ((i = 1; i < ${#words[@]} - 1; i++)); do
        [[ ${words[i]} == -* || ${words[i - 1]} == -o ]] || operands+=("${words[i]}")
    done
    COMPREPLY=()
    if [[ ${words[-2]} == -o ]]; then
        _siftfs_offer "$word" "$2" < <(_siftfs_option "$word")
    elif [[ $word == -* ]]; then
        _siftfs_offer "$word" "$2" < <(printf '%s\n' -f -o --rerun --help --version)
    elif [[ ${words[1]} == query && ${#operands[@]} == 2 ]]; then
        compopt -o filenames 2>/dev/null
        _siftfs_offer "$word" "$2" < <(_siftfs_path "${operands[1]}" "$word")
    elif [[ ${words[1]} == run && ${#operands[@]} == 2 ]]; then
        compopt -o default 2>/dev/null
    else
        compopt -o plusdirs 2>/dev/null
        [[ ${#words[@]} != 2 ]] || _siftfs_offer "$word" "$2" < <(printf '%s\n' query run)
    fi
    return 0
}

complete -F _siftfs siftfs
