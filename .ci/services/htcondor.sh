#!/usr/bin/env bash
# A one-machine HTCondor pool for tests. Needs root, and about four minutes to install. FOLDER must lie under /tmp.
#
# Debian 12 has no HTCondor and conda-forge has only its clients, so the daemons run inside a Debian 13 folder. Jobs
# see that system, and of this one only /tmp. HTCondor refuses root's jobs, so the pool belongs to a user of its own.
. "$(dirname "$0")/common.sh"

system=$programs/trixie
user=cutflow-condor

install_programs() {
    if [ ! -e "$system/installed" ]; then
        apt_install debootstrap
        mkdir -p "$programs"
        local mirror
        mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
        debootstrap --variant=minbase trixie "$system" "$mirror" >/dev/null
        # Installing must start nothing.
        install -m 755 <(printf '#!/bin/sh\nexit 101\n') "$system/usr/sbin/policy-rc.d"
        cp /etc/hosts "$system/etc/hosts"
        chroot "$system" apt-get update -qq
        DEBIAN_FRONTEND=noninteractive chroot "$system" apt-get install -qq -y --no-install-recommends condor >/dev/null
        touch "$system/installed"
    fi
    conda_install htcondor-utils condor_submit
    id "$user" >/dev/null 2>&1 || useradd --no-create-home "$user"
    grep -q "^$user:" "$system/etc/passwd" || getent passwd "$user" >>"$system/etc/passwd"
    grep -q "^$user:" "$system/etc/group" || getent group "$user" >>"$system/etc/group"
}

has_slot() {
    [ -n "$(setpriv --reuid="$user" --regid="$user" --clear-groups condor_status -af Name)" ]
}

up() {
    [[ $folder == /tmp/* ]] || { echo "the pool can see only /tmp, and $folder is not there" >&2; return 1; }
    mkdir -p "$folder"/{log,spool,execute,lock,run,secrets}
    cat >"$folder/condor_config" <<END
use ROLE:Personal
RELEASE_DIR = /usr
LIBEXEC = /usr/libexec/condor
LOCAL_DIR = $folder
LOCAL_CONFIG_DIR =
LOCAL_CONFIG_FILE =
LOCK = $folder/lock
RUN = $folder/run

# Loopback only, and nothing is sent to anyone.
NETWORK_HOSTNAME = localhost
NETWORK_INTERFACE = 127.0.0.1
BIND_ALL_INTERFACES = false
ENABLE_IPV6 = false
CONDOR_DEVELOPERS = NONE
CONDOR_DEVELOPERS_COLLECTOR = NONE
MAIL = /bin/true

UID_DOMAIN = localhost
FILESYSTEM_DOMAIN = localhost
SEC_DEFAULT_AUTHENTICATION = REQUIRED
SEC_DEFAULT_AUTHENTICATION_METHODS = FS
SEC_PASSWORD_DIRECTORY = $folder/secrets
SEC_TOKEN_DIRECTORY = $folder/secrets
ALLOW_READ = */127.0.0.1
ALLOW_WRITE = */127.0.0.1
ALLOW_DAEMON = $user@*/127.0.0.1 condor@*/127.0.0.1
ALLOW_NEGOTIATOR = \$(ALLOW_DAEMON)
ALLOW_ADMINISTRATOR = \$(ALLOW_DAEMON)

# Jobs are plain processes.
BASE_CGROUP =
DOCKER =
SINGULARITY =
MOUNT_UNDER_SCRATCH =
STARTD_DETECT_GPUS =
RUNBENCHMARKS = false
NUM_CPUS = 8
MEMORY = 16000

# Match jobs in seconds, where a real pool takes a minute.
NEGOTIATOR_INTERVAL = 2
NEGOTIATOR_MIN_INTERVAL = 1
NEGOTIATOR_CYCLE_DELAY = 1
SCHEDD_MIN_INTERVAL = 1
PERIODIC_EXPR_INTERVAL = 2
UPDATE_INTERVAL = 5
END
    chown -R "$user:" "$folder"
    cat >"$folder/env" <<END
export CONDOR_CONFIG=$folder/condor_config CUTFLOW_TEST_HTCONDOR_USER=$user
export PATH=\$PATH:$programs/htcondor-utils/bin
END
    . "$folder/env"
    # The mounts live in a namespace of their own, so they go when the daemons do.
    unshare --mount sh -ec '
        mount -t proc proc "$1/proc"
        mount --rbind /dev "$1/dev"
        mount --bind /tmp "$1/tmp"
        exec chroot --userspec="$2" "$1" /usr/sbin/condor_master -b -pidfile "$3/condor_master.pid"
    ' - "$system" "$(id -u "$user"):$(id -g "$user")" "$folder"
    await "an HTCondor slot" has_slot
}

down() {
    stop QUIT condor_master
}

main "$@"
