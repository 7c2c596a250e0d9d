#!/usr/bin/env bash
# Installs everything that `npm run test:real` starts, on Debian. What is there already is left alone.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
  default-jdk-headless maven gcc python3-venv util-linux openssl
  chromium prometheus mariadb-server-core mariadb-client-core postgresql
)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

missing=()
for package in "${packages[@]}"; do
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
done
if ((${#missing[@]} > 0)); then
  as_root apt-get update -qq
  # Debian starts a server when it is installed. The tests start their own, on loopback.
  if [[ ! -e /usr/sbin/policy-rc.d ]]; then
    printf '#!/bin/sh\nexit 101\n' | as_root install /dev/stdin /usr/sbin/policy-rc.d
    trap 'as_root rm /usr/sbin/policy-rc.d' EXIT
  fi
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
fi

for version in 4.8.0 4.9.7 5.5.0; do broker/build.sh "$version" >/dev/null; done
for backend in elasticmq dynoxide; do scripts/backends/install.sh "$backend"; done
for tool in ministack cfn-lint node actionlint; do scripts/tools/install.sh "$tool"; done
