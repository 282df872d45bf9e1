#!/usr/bin/env bash
# A throwaway PostgreSQL. start prints its URL; a later start keeps its port and data.
#
#   postgres.sh start|stop|restart|crash|remove DIR
set -euo pipefail
server=postgres
# shellcheck source=scripts/servers/lib.sh
. "$(dirname "$0")/lib.sh"

password=Throwaway-Pg-1
flags=(-c max_connections=200)

find_bin() {
  local initdb
  for initdb in $(command -v initdb) $(printf '%s\n' /usr/lib/postgresql/*/bin/initdb | sort -rV) /opt/homebrew/opt/postgresql*/bin/initdb; do
    if [ -x "$initdb" ]; then dirname "$(readlink -f "$initdb")" && return; fi
  done
  return 1
}

# unprivileged replaces the shell with a command. PostgreSQL refuses to run as root.
unprivileged() {
  cd "$(cat "$dir/home")"
  [ "$(id -u)" = 0 ] || exec "$@"
  exec setpriv --reuid nobody --regid "$(id -g nobody)" --clear-groups "$@"
}

create() {
  pick_port port
  local port home
  port=$(cat "$dir/port")
  if docker_runs; then
    docker create --publish "127.0.0.1:$port:5432" --shm-size 1g --env "POSTGRES_PASSWORD=$password" postgres:17 "${flags[@]}" >"$dir/container"
  else
    find_bin >/dev/null || install_package postgresql postgresql@17
    find_bin >"$dir/bin" || die "found no initdb"
    # The data lies outside DIR, which the user nobody may be unable to reach.
    home=$(mktemp -d /tmp/deltaworker-postgres.XXXXXX)
    echo "$home" >"$dir/home"
    echo "$password" >"$home/password"
    [ "$(id -u)" != 0 ] || chown -R nobody "$home"
    (unprivileged "$(cat "$dir/bin")/initdb" --pgdata data --username postgres --pwfile password --auth scram-sha-256 \
      --encoding UTF8 --locale "$(locale -a | grep -Eix -m1 '(C|en_US)\.utf-?8' || echo C)" --no-sync >/dev/null)
  fi
  echo "postgres://postgres:$password@127.0.0.1:$port/postgres?sslmode=disable" >"$dir/url"
}

launch() {
  spawn pid unprivileged "$(cat "$dir/bin")/postgres" -D data -h 127.0.0.1 -p "$(cat "$dir/port")" -k '' "${flags[@]}"
}

ready() {
  if in_docker; then
    docker exec "$(container)" pg_isready --host 127.0.0.1
  else
    "$(cat "$dir/bin")/pg_isready" --host 127.0.0.1 --port "$(cat "$dir/port")"
  fi
}

# INT is PostgreSQL's fast shutdown. QUIT is its crash, which takes the backends along.
halt() { if [ "$1" = KILL ]; then finish pid QUIT; else finish pid INT; fi; }

discard() { if [ -f "$dir/home" ]; then rm -rf "$(cat "$dir/home")"; fi; }

main "$@"
