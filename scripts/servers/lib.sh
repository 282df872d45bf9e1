# shellcheck shell=bash
# What the throwaway servers share. Each script defines create, launch, ready and halt,
# then calls main. A server listens on 127.0.0.1 and keeps its state in one folder.

# shellcheck disable=SC2154 # Each script names its server.
say() { echo "$server: $*" >&2; }
die() { say "$*"; exit 1; }

docker_runs() { [ -z "${NO_DOCKER:-}" ] && docker info >/dev/null 2>&1; }

# in_docker tells whether this server was created as a container.
in_docker() { [ -f "$dir/container" ]; }
container() { cat "$dir/container"; }

# pick_port NAME saves a free port in $dir/NAME. It stays under the range of
# outgoing connections, so that none takes the port during a restart.
pick_port() {
  local taken port
  taken=$(ss -tan 2>/dev/null || netstat -an 2>/dev/null || true)
  while port=$((20000 + RANDOM % 12000)); grep -Eq "[:.]${port}[[:space:]]" <<<"$taken" || grep -qsx "$port" "$dir"/*port; do :; done
  echo "$port" >"$dir/$1"
}

# install_package DEBIAN BREW installs a server from the system's packages.
install_package() {
  if command -v apt-get >/dev/null; then
    local sudo=()
    [ "$(id -u)" = 0 ] || sudo=(sudo)
    say "not installed; installing the package $1 with apt-get, which may also start the system's own service"
    { "${sudo[@]}" apt-get update -qq && "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$1"; } >"$dir/log" ||
      die "could not install $1; install it, or start Docker"
  elif command -v brew >/dev/null; then
    say "not installed; running: brew install $2"
    brew install "$2" >&2
  else
    die "not installed; install $1, or start Docker"
  fi
}

# spawn NAME COMMAND... runs a command in the background and saves its id in $dir/NAME.
spawn() {
  local name=$1
  shift
  "$@" </dev/null >>"$dir/log" 2>&1 &
  echo $! >"$dir/$name"
}

# alive PID is false for a zombie too, which is all that is left of a server in a container without an init.
alive() { [[ $(ps -o stat= -p "$1") =~ ^[[:space:]]*[^Z[:space:]] ]]; }

# finish NAME SIGNAL ends the process whose id is in $dir/NAME, and waits for it.
finish() {
  local pid
  pid=$(cat "$dir/$1" 2>/dev/null) || return 0
  kill "-$2" "$pid" 2>/dev/null || true
  for _ in $(seq 600); do
    alive "$pid" || break
    sleep 0.1
  done
  if alive "$pid"; then kill -KILL "$pid"; fi
  rm -f "$dir/$1"
}

# discard deletes what a server keeps outside its folder.
discard() { :; }

running() {
  if in_docker; then [ "$(docker inspect -f '{{.State.Running}}' "$(container)")" = true ]; else alive "$(cat "$dir/pid")"; fi
}

# await COMMAND... waits until the command succeeds, and shows the log if the server dies first.
await() {
  local deadline=$((SECONDS + 600))
  until "$@" >/dev/null 2>&1; do
    if ! running || [ "$SECONDS" -gt "$deadline" ]; then
      if in_docker; then docker logs --tail 40 "$(container)" >&2; else tail -n 40 "$dir/log" >&2; fi
      die "did not start"
    fi
    sleep 0.5
  done
}

up() {
  if in_docker; then docker start "$(container)" >/dev/null; else : >"$dir/log" && launch; fi
  await ready
}

# down SIGNAL stops the server and keeps its data: TERM in order, KILL as a crash.
down() {
  if ! in_docker; then
    halt "$1"
  elif [ "$1" = KILL ]; then
    docker kill "$(container)" >/dev/null
  else
    docker stop --time 60 "$(container)" >/dev/null
  fi
}

main() {
  [ $# -ge 2 ] || die "usage: $0 start|stop|restart|crash|remove DIR"
  mkdir -p "$2"
  dir=$(cd "$2" && pwd)
  local verb=$1
  shift 2
  case $verb in
    start)
      [ -f "$dir/url" ] || create
      up
      cat "$dir/url"
      ;;
    stop) down TERM ;;
    restart) down TERM && up ;;
    crash) down KILL ;;
    remove)
      if in_docker; then docker rm --force --volumes "$(container)" >/dev/null; else halt KILL; fi
      # Only a folder that start has filled is ours to delete.
      if [ -f "$dir/port" ]; then discard && rm -rf "$dir"; fi
      ;;
    ctl) ctl "$@" ;;
    *) die "unknown command $verb; use start, stop, restart, crash or remove" ;;
  esac
}
