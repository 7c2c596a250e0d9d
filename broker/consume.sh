#!/bin/sh
# Consumes with the classic Java client. Options are listed at the top of common/ClassicConsumer.java.
#
#   ./consume.sh --topic orders --group billing
set -eu
here=$(dirname "$0")
. "$here/java.sh"
exec java -Xmx512m $flags -cp "$classpath" ClassicConsumer "$@"
