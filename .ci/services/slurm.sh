#!/usr/bin/env bash
# A one-machine Slurm cluster for tests. Needs root.
. "$(dirname "$0")/common.sh"

install_programs() {
    apt_install slurmctld slurmd slurm-client munge
}

is_idle() {
    [ "$(sinfo --noheader --format %t)" = idle ]
}

up() {
    mkdir -p "$folder"/{state,spool}
    chmod 755 "$folder"
    install -m 600 <(head -c 128 /dev/urandom) "$folder/munge.key"
    cat >"$folder/slurm.conf" <<END
ClusterName=cutflow
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
SlurmctldLogFile=$folder/slurmctld.log
SlurmdLogFile=$folder/slurmd.log

# Loopback only, and nothing is sent to anyone.
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MailProg=/bin/true

# Jobs are plain processes, and start at once.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
KillWait=2
ReturnToService=2

# The node claims more than the machine has, so that several jobs run side by side.
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
NodeName=localhost NodeAddr=127.0.0.1 CPUs=8 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=short Nodes=ALL MaxTime=10 State=UP
END
    echo "export SLURM_CONF=$folder/slurm.conf CUTFLOW_TEST_SLURM=1" >"$folder/env"
    . "$folder/env"
    munged --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munged.pid" \
        --log-file="$folder/munged.log" --seed-file="$folder/munged.seed"
    slurmctld
    slurmd -N localhost
    await "an idle Slurm node" is_idle
}

down() {
    [ ! -e "$folder/slurmctld.pid" ] || SLURM_CONF=$folder/slurm.conf timeout 10 scancel --me || true
    stop TERM slurmd
    stop TERM slurmctld
    stop TERM munged
}

main "$@"
