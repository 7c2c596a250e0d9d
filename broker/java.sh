# Sourced by the other scripts. Takes `--version VERSION` out of their arguments, builds that version, and sets $flags
# and $classpath for java. The version is 4.8.0, 4.9.7 or 5.5.0 (the default); 4.8, 4.9 and 5.5 stand for those.
# JAVA_OPTS adds JVM flags.
version=5.5.0
previous=
for argument; do
  shift
  if [ "$previous" = --version ]; then
    version=$argument
  elif [ "$argument" != --version ]; then
    set -- "$@" "$argument"
  fi
  previous=$argument
done
if [ "$previous" = --version ]; then version=; fi

case $version in
  4.8 | 4.8.0) version=4.8.0 ;;
  4.9 | 4.9.7) version=4.9.7 ;;
  5.5 | 5.5.0) version=5.5.0 ;;
  *)
    echo "--version is \"$version\", but must be 4.8.0, 4.9.7 or 5.5.0." >&2
    exit 1
    ;;
esac

classpath=$("$here/build.sh" "$version")
# Without the domain, a client that lacks a name server asks a built-in web address for one.
flags="-Dloopback.version=$version -Djava.net.preferIPv4Stack=true -Drocketmq.namesrv.domain=127.0.0.1"
if [ "${version%%.*}" = 4 ]; then
  # RocketMQ 4 was written for Java 8: it reaches into the JDK to unmap files and to sign its test certificate.
  for package in java.nio sun.nio.ch jdk.internal.ref jdk.internal.misc sun.security.x509; do
    flags="$flags --add-opens java.base/$package=ALL-UNNAMED"
  done
fi
flags="$flags ${JAVA_OPTS:-}"
