#!/bin/sh
# Usage: build.sh camel|hand-tuned
# Fetches that peer's jars, compiles it, and prints its class path. Only prints when the build is current.
# Needs JDK 17 and Maven. Nothing is written to the repository.
set -eu
peer=$(cd "$(dirname "$0")/$1" && pwd)
out=${XDG_CACHE_HOME:-$HOME/.cache}/splashdown/peers/$1-$(cksum <"$peer/pom.xml" | cut -d' ' -f1)
classes=$out/classes-$(cat "$peer"/*.java | cksum | cut -d' ' -f1)

need() {
  command -v "$1" >/dev/null && return
  echo "The benchmark's peers need $1, which is not on the PATH. Install JDK 17 and Maven." >&2
  exit 1
}

# Each result is renamed only when complete, so an interrupted build is never mistaken for a finished one.
if [ ! -d "$out/lib" ]; then
  need mvn
  echo "Fetching the jars of $1 into $out" >&2
  mvn -B -q -f "$peer/pom.xml" dependency:copy-dependencies -DincludeScope=runtime \
    -DoutputDirectory="$out/lib.partial" >&2
  mv "$out/lib.partial" "$out/lib"
fi
if [ ! -d "$classes" ]; then
  need javac
  javac -proc:none -cp "$out/lib/*" -d "$classes.partial" "$peer"/*.java >&2
  mv "$classes.partial" "$classes"
fi
echo "$classes:$out/lib/*"
