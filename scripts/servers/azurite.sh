#!/usr/bin/env bash
# A throwaway Azure Blob emulator, with its telemetry off. start prints the URL
# of its account, whose key is the one that Azurite documents.
#
#   azurite.sh start|stop|restart|crash|remove DIR
set -euo pipefail
server=azurite
# shellcheck source=scripts/servers/lib.sh
. "$(dirname "$0")/lib.sh"

# The last version that runs on Node.js 20.
version=3.35.0
tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools/azurite
# The SDK asks for a newer API version than Azurite knows by name.
flags=(--disableTelemetry --skipApiVersionCheck --silent --inMemoryPersistence)

create() {
  pick_port port
  local port
  port=$(cat "$dir/port")
  if docker_runs; then
    docker create --publish "127.0.0.1:$port:10000" "mcr.microsoft.com/azure-storage/azurite:$version" \
      azurite-blob --blobHost 0.0.0.0 "${flags[@]}" >"$dir/container"
  elif [ ! -x "$tools/node_modules/.bin/azurite-blob" ]; then
    command -v npm >/dev/null || die "needs Docker or npm"
    say "not installed; running: npm install azurite@$version into .tools"
    npm install --prefix "$tools" --no-audit --no-fund --ignore-scripts --loglevel error "azurite@$version" >&2
  fi
  echo "http://127.0.0.1:$port/devstoreaccount1" >"$dir/url"
}

launch() {
  spawn pid "$tools/node_modules/.bin/azurite-blob" --blobHost 127.0.0.1 --blobPort "$(cat "$dir/port")" "${flags[@]}"
}

ready() { if in_docker; then docker logs "$(container)"; else cat "$dir/log"; fi | grep 'successfully listens'; }

halt() { finish pid "$1"; }

main "$@"
