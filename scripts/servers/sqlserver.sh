#!/usr/bin/env bash
# A throwaway SQL Server Developer edition, in Docker. Starting it accepts
# Microsoft's licence terms for that image. start prints its URL.
#
#   sqlserver.sh start|stop|restart|crash|remove DIR
#   sqlserver.sh ctl DIR ARGUMENT...    runs sqlcmd
set -euo pipefail
server=sqlserver
# shellcheck source=scripts/servers/lib.sh
. "$(dirname "$0")/lib.sh"

password=Throwaway-Sql-1

create() {
  docker_runs || die "needs Docker"
  pick_port port
  docker create --platform linux/amd64 --publish "127.0.0.1:$(cat "$dir/port"):1433" --env ACCEPT_EULA=Y \
    --env "MSSQL_SA_PASSWORD=$password" mcr.microsoft.com/mssql/server:2022-latest >"$dir/id"
  mv "$dir/id" "$dir/container"
  # Unencrypted, so that the chaos test's proxy can see a COMMIT go by.
  echo "sqlserver://sa:$password@127.0.0.1:$(cat "$dir/port")?database=master&encrypt=disable" >"$dir/url"
}

ctl() { docker exec "$(container)" /opt/mssql-tools18/bin/sqlcmd -C -b -U sa -P "$password" "$@"; }

# The server takes logins before it has recovered its databases.
ready() { ctl -Q "IF EXISTS (SELECT 1 FROM sys.databases WHERE state <> 0) THROW 50000, 'starting', 1"; }

halt() { :; }

main "$@"
