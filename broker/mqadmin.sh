#!/bin/sh
# RocketMQ's own mqadmin, with its logs kept out of the home folder.
#
#   ./mqadmin.sh --version 4.9 consumerProgress -n 127.0.0.1:9876 -g billing
set -eu
here=$(dirname "$0")
. "$here/java.sh"
exec java -Xmx256m -Duser.home="${TMPDIR:-/tmp}/rocketmq-mqadmin" -Drocketmq.home.dir="$here/v${version%%.*}/resources" \
  -Drmq.logback.configurationFile=rmq.tools.logback.xml $flags \
  -cp "$classpath" org.apache.rocketmq.tools.command.MQAdminStartup "$@"
