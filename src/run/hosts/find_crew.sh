# Runs in `sh` on another machine. crew sets the variables and the arguments above this line.

# ssh starts no login shell, so what the user's start-up files export is asked for.
take_variables() {
    eval "$("${SHELL:-sh}" "$1" 'exec sh -c "echo; echo crew-variables; export -p"' </dev/null 2>/dev/null |
        sed '1,/^crew-variables$/d')"
    PATH=$PATH:$HOME/.cargo/bin:$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin
    command -v crew >/dev/null
}
take_variables -lc || take_variables -lic || exit 127

# To a crew that doesn't know a command, that would be a prompt for Claude Code.
[ -z "$crew_needs" ] || crew $crew_topic --help </dev/null 2>/dev/null | grep -q -e "$crew_needs" || exit 126

cd
cd -- "$crew_folder" 2>/dev/null || [ -z "$crew_insists" ] || exit 125
[ -z "$crew_mark" ] || printf '\n%s\n' "$crew_mark"
exec crew "$@"
