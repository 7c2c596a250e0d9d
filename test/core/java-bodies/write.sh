#!/bin/sh
# Writes bodies.tsv again. Needs JDK 17 and Maven; the tests that read the file need neither.
set -eu
cd "$(dirname "$0")"
jars=$(mktemp -d)
trap 'rm -r "$jars"' EXIT
mvn -B -q dependency:copy-dependencies -DoutputDirectory="$jars" >&2
java -cp "$jars/*" WriteBodies.java >"$jars/bodies.tsv"
mv "$jars/bodies.tsv" .
