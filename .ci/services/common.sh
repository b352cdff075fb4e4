# What the scripts in this folder share. Each is called as `NAME.sh install|up|down [FOLDER]`.
#
# `up` installs what is missing, starts the service on loopback with its state in FOLDER, and writes FOLDER/env, which
# tells tests/services where it is. `down` stops the processes that `up` started.
set -euo pipefail

programs=${CUTFLOW_SERVICE_PROGRAMS:-/var/tmp/cutflow-services}

apt_install() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >/dev/null
}

# conda_install PACKAGE PROGRAM
conda_install() {
    [ -x "$programs/$1/bin/$2" ] || micromamba create -q -y -p "$programs/$1" -c conda-forge "$1"
}

free_port() {
    python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
}

# await WHAT COMMAND...: gives the command a minute to succeed.
await() {
    local deadline=$((SECONDS + 60))
    until "${@:2}" >/dev/null 2>&1; do
        ((SECONDS < deadline)) || { echo "gave up waiting for $1" >&2; return 1; }
        sleep 0.2
    done
}

has_ended() {
    [[ "$(ps -o stat= -p "$1")" != [^Z]* ]]
}

# stop SIGNAL NAME: ends the process in NAME.pid, unless that id has since gone to another program.
stop() {
    local pid
    pid=$(cat "$folder/$2.pid" 2>/dev/null) || return 0
    if [ "$(ps -o comm= -p "$pid")" = "$2" ]; then
        kill "-$1" "$pid"
        await "$2 to stop" has_ended "$pid"
    fi
    rm -f "$folder/$2.pid"
}

main() {
    case "${1:-}:$#" in
    install:1) install_programs ;;
    up:2)
        mkdir -p "$2"
        folder=$(realpath "$2")
        install_programs
        trap down EXIT
        up
        trap - EXIT
        ;;
    down:2)
        folder=$(realpath "$2")
        down
        ;;
    *)
        echo "usage: $0 install | up FOLDER | down FOLDER" >&2
        exit 2
        ;;
    esac
}
