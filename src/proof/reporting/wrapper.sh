#!/bin/sh
# Stands in front of go, cargo and Python on a check's PATH, so that they name each test and cache no result.
# It takes itself off the PATH, so the programs that a test starts are the real ones.
here=${0%/*} program=${0##*/}
top=${here%/*/*}
rest=:$PATH:
while case $rest in *":$here:"*) true ;; *) false ;; esac do
    rest=${rest%%":$here:"*}:${rest#*":$here:"}
done
rest=${rest#:}
PATH=${rest%:}
. "$top/selection.sh"

case $program in
go)
    [ "$1" = -C ] && cd "$2" && shift 2
    if [ "$1" = test ]; then
        shift
        set -- test -v -count=1 ${stops_early:+-failfast -vet=off} ${names:+"-run=^($(echo $names | tr ' ' '|'))\$"} "$@"
    fi
    ;;
cargo)
    case " $* " in " test "* | " t "* | " +"*" test "* | " -"*" test "*)
        has_dashes= goes_on=$stops_early
        case " $* " in *" --no-fail-fast "* | *" --no-run "*) goes_on=yes ;; esac
        for word; do
            shift
            case $word in
            -q | --quiet) ;;
            --) has_dashes=yes && set -- "$@" "$word" ;;
            test | t) set -- "$@" "$word" && [ -z "$goes_on" ] && goes_on=yes && set -- "$@" --no-fail-fast ;;
            *) set -- "$@" "$word" ;;
            esac
        done
        [ -n "$names" ] && [ -z "$has_dashes" ] && set -- "$@" --
        set -- "$@" $names
        ;;
    esac
    ;;
*)
    # A command such as `PYTHONPATH=src python` has dropped crew's folder.
    case :$PYTHONPATH: in *":$top/python:"*) ;; *) export PYTHONPATH="$top/python${PYTHONPATH:+:$PYTHONPATH}" ;; esac
    ;;
esac
exec "$program" "$@"
