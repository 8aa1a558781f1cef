#!/bin/sh
# spark-submit with the properties of a file on top of the site's spark-defaults.conf:
#   sh conf/submit.sh conf/standalone.conf --master spark://HOST:7077 jobs/train.py ...
# --properties-file would be read instead of the site's file, and so drop its security settings.
# Each property becomes a --conf flag, ahead of the caller's own flags, which therefore win.
set -eu
file=${1:?give a file of properties, and then the arguments of spark-submit}
shift
given=$#
properties=$(sed -E 's/[[:space:]]+$//; s/^[[:space:]]+//; /^([#!]|$)/d
    s/[[:space:]]*[=:[:space:]][[:space:]]*/=/' "$file")
while IFS= read -r property; do
    [ -z "$property" ] || set -- "$@" --conf "$property"
done <<END
$properties
END
while [ "$given" -gt 0 ]; do
    set -- "$@" "$1"
    shift
    given=$((given - 1))
done
exec spark-submit "$@"
