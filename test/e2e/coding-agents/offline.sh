#!/bin/sh
# Runs a command in a network namespace of its own, which has loopback and nothing else.
[ "$(id -u)" = 0 ] || as_root=--map-root-user
exec unshare --net $as_root sh -c 'ip link set lo up && exec "$@"' sh "$@"
