#!/usr/bin/env bash
# An S3 server for tests, with the empty bucket `cutflow` and keys made up on the spot.
. "$(dirname "$0")/common.sh"

install_programs() {
    conda_install minio-server minio
}

up() {
    local address=127.0.0.1:$(free_port) secret=$(od -An -N16 -tx1 /dev/urandom | tr -d ' ')
    mkdir -p "$folder"/{data/cutflow,certificates}
    # The three switches keep it from asking anything of the outside.
    MINIO_ROOT_USER=cutflow-test MINIO_ROOT_PASSWORD=$secret \
        MINIO_UPDATE=off MINIO_BROWSER=off MINIO_CALLHOME_ENABLE=off \
        "$programs/minio-server/bin/minio" server --address "$address" --certs-dir "$folder/certificates" \
        "$folder/data" </dev/null >"$folder/minio.log" 2>&1 &
    echo $! >"$folder/minio.pid"
    cat >"$folder/env" <<END
export CUTFLOW_TEST_S3_ENDPOINT=http://$address CUTFLOW_TEST_S3_KEY=cutflow-test CUTFLOW_TEST_S3_SECRET=$secret
END
    await MinIO curl --fail --noproxy '*' "http://$address/minio/health/cluster"
}

down() {
    stop TERM minio
}

main "$@"
