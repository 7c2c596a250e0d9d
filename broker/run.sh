#!/bin/sh
# Starts a real RocketMQ on 127.0.0.1. Without --data it serves the example, from an empty store.
# The versions are listed in java.sh, and the other options in common/Options.java.
#
#   ./run.sh --version 4.9
#   ./run.sh --data "$(mktemp -d)" --fast \
#     --create 'topic orders queues=4 type=FIFO' --create 'group billing ordered=true'
#
# The JVM replaces this shell, so the pid of run.sh is the one to signal.
set -eu
here=$(dirname "$0")
. "$here/java.sh"
case " $* " in
  *" --data "*) ;;
  *) set -- --data "$(mktemp -d "${TMPDIR:-/tmp}/splashdown-broker.XXXXXX")" --create-from "$here/example.txt" "$@" ;;
esac
exec java -Xmx1g -XX:+UseSerialGC -XX:MaxDirectMemorySize=1g $flags -cp "$classpath" Loopback "$@"
