#!/usr/bin/env bash
# Two XRootD servers for tests, which serve one folder by root:// and by HTTP. One is open to all, and redirects
# /guarded to the other. That wants a bearer token, or an X.509 proxy from an authority that is made up on the spot.
. "$(dirname "$0")/common.sh"

install_programs() {
    conda_install xrootd xrootd
}

# certify NAME SUBJECT ISSUER EXTENSION...
certify() {
    openssl req -new -newkey rsa:2048 -nodes -subj "$2" -keyout "$1.key" 2>/dev/null |
        openssl x509 -req -days 2 -set_serial "$RANDOM" -CA "$3.pem" -CAkey "$3.key" -out "$1.pem" \
            -extfile <(printf '%s\n' keyUsage=critical,digitalSignature,keyEncipherment "${@:4}") 2>/dev/null
}

make_certificates() (
    mkdir -p "$folder/authorities"
    cd "$folder"
    openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /O=test/CN=authority -keyout authority.key \
        -addext keyUsage=critical,keyCertSign,cRLSign -out authority.pem 2>/dev/null
    cp authority.pem "authorities/$(openssl x509 -hash -noout -in authority.pem).0"
    certify host /O=test/CN=localhost authority subjectAltName=DNS:localhost,IP:127.0.0.1
    certify user /O=test/CN=physicist authority basicConstraints=CA:FALSE
    certify delegate /O=test/CN=physicist/CN=1 user proxyCertInfo=critical,language:id-ppl-inheritAll
    cat delegate.pem delegate.key user.pem >proxy.pem
    chmod 600 proxy.pem host.key
)

# XRootD has no option for the address that it listens on, so its calls of `bind` are narrowed to loopback.
keep_to_loopback() {
    cc -shared -fPIC -o "$folder/loopback.so" -x c - <<END
#include <netinet/in.h>
#include <sys/syscall.h>
#include <unistd.h>
int bind(int socket, const struct sockaddr *address, socklen_t length) {
    if (address->sa_family == AF_INET) ((struct sockaddr_in *)address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (address->sa_family == AF_INET6) ((struct sockaddr_in6 *)address)->sin6_addr = in6addr_loopback;
    return syscall(SYS_bind, socket, address, length);
}
END
}

# serve NAME PORT, with more lines of configuration on the standard input
serve() {
    local home=$folder/$1 user=()
    mkdir -p "$home"
    cat >"$home/config" <<END
$(cat)
all.export / r/o
all.adminpath $home
all.pidpath $home
oss.localroot $folder/data
xrd.port $2
xrd.network nodnr
xrd.protocol XrdHttp:$2 libXrdHttp.so
END
    # XRootD refuses to run as root.
    if [ "$(id -u)" = 0 ]; then
        chown nobody "$home" "$folder"/host.{key,pem}
        user=(-R nobody)
    fi
    LD_PRELOAD=$folder/loopback.so \
        "$programs/xrootd/bin/xrootd" "${user[@]}" -I v4 -c "$home/config" </dev/null >"$home/log" 2>&1 &
    echo $! >"$home/xrootd.pid"
    await "XRootD ($1)" grep -q 'initialization completed' "$home/log"
}

up() {
    local open=$(free_port) guarded=$(free_port)
    mkdir -p "$folder/data/guarded"
    make_certificates
    keep_to_loopback
    echo '"/O=test/CN=physicist" physicist' >"$folder/gridmap"
    printf 'u physicist / lr\nu anon / lr\n' >"$folder/permissions"
    serve open "$open" <<<"xrootd.redirect localhost:$guarded /guarded"
    serve guarded "$guarded" <<END
xrd.tls $folder/host.pem $folder/host.key
xrd.tlsca certdir $folder/authorities
xrootd.seclib libXrdSec.so
sec.protocol ztn -tokenlib none
sec.protocol gsi -certdir:$folder/authorities -cert:$folder/host.pem -key:$folder/host.key -crl:0 -gridmap:$folder/gridmap
http.gridmap $folder/gridmap
xrootd.chksum adler32
ofs.authorize
acc.authdb $folder/permissions
END
    cat >"$folder/env" <<END
export CUTFLOW_TEST_XROOTD=$folder CUTFLOW_TEST_XROOTD_PORT=$open CUTFLOW_TEST_XROOTD_GUARDED_PORT=$guarded
export CUTFLOW_TEST_XROOTD_PROGRAMS=$programs/xrootd/bin
END
}

down() {
    folder=$folder/open stop TERM xrootd
    folder=$folder/guarded stop TERM xrootd
}

main "$@"
