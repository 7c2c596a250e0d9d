#!/bin/sh
# Fetches the RocketMQ jars, compiles the Java files, and prints the class path.
# Only prints when the build is current. Needs JDK 17 and Maven. Nothing is written to the repository.
#
#   ./build.sh 4.9.7
set -eu
here=$(cd "$(dirname "$0")" && pwd)
version=$1
sources=$here/v${version%%.*}
out=${XDG_CACHE_HOME:-$HOME/.cache}/splashdown/rocketmq/$version
classes=$out/classes-$(cat "$here"/common/*.java "$sources"/*.java | cksum | cut -d' ' -f1)

need() {
  command -v "$1" >/dev/null && return
  echo "The real broker needs $1, which is not on the PATH. Install JDK 17 and Maven." >&2
  exit 1
}

# Each result is renamed only when complete, so an interrupted build is never mistaken for a finished one.
build() {
  if [ ! -d "$out/lib" ]; then
    need mvn
    echo "Fetching RocketMQ $version into $out" >&2
    mvn -B -q -f "$sources/pom.xml" -Drocketmq.version="$version" dependency:copy-dependencies \
      -DincludeScope=runtime -DoutputDirectory="$out/lib.partial" >&2
    mv "$out/lib.partial" "$out/lib"
  fi
  if [ ! -d "$classes" ]; then
    need javac
    javac -proc:none -cp "$out/lib/*" -d "$classes.partial" "$here"/common/*.java "$sources"/*.java >&2
    mv "$classes.partial" "$classes"
  fi
}

need java
if [ ! -d "$classes" ]; then
  mkdir -p "$out"
  (
    # macOS has no flock. There, two first builds must not run at once.
    if command -v flock >/dev/null; then flock 9; fi
    build
  ) 9>"$out/.lock"
fi
echo "$sources/resources:$classes:$out/lib/*"
