#!/bin/sh
# Checks that the service has every setting that it needs to start.
config="$(dirname "$0")/config/service.conf"

setting() {
  sed -n "s/^$1 *= *//p" "$config" | tr -d '\r '
}

fail() {
  echo "FAILED: $1" >&2
  exit 1
}

for key in name host port; do
  [ -n "$(setting "$key")" ] || fail "missing required setting: $key"
done

port=$(setting port)
[ "$port" -ge 1 ] 2>/dev/null && [ "$port" -le 65535 ] || fail "port must be a number from 1 to 65535"

echo "OK: $(setting name) is set to listen on $(setting host):$port"
