#!/bin/sh
# Runs `teleflop` with these arguments. Before the first gateway ever, it makes a key and prints it.
set -eu
if [ "${1-}" = gateway ]; then
    key=$(teleflop keys create first --if-first)
    if [ -n "$key" ]; then
        echo "Every request needs this key, which is printed only now:"
        echo "  export TELEFLOP_KEY=$key"
    fi
    unset key
fi
exec teleflop "$@"
