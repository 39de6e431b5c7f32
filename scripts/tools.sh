# shellcheck shell=bash
# Sourced by scripts/test and scripts/bench. Each set_up function installs a program unless it is there, and returns 1 if it cannot.

# Only as root on Debian. Anyone else is told the package's name, and decides.
apt_install() {
    [[ $EUID == 0 ]] && grep -qsx ID=debian /etc/os-release || return 1
    say "Installing $* with apt-get"
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null
}

conda_install() {
    have micromamba || return 1
    say "Installing $2 into $cache/$1"
    micromamba create --quiet --yes --prefix "$cache/$1" --channel conda-forge "$2" >&2
}

set_up_node() {
    have npm || return 1
    local installed=end2end/node_modules/.installed-lock
    cmp -s end2end/package-lock.json $installed && return
    say "Installing the browser tests' packages into end2end/node_modules"
    npm --prefix end2end ci --no-audit --no-fund && cp end2end/package-lock.json $installed
}

set_up_cargo_deny() {
    have cargo-deny && return
    [[ -x $cache/cargo-deny/bin/cargo-deny ]] || conda_install cargo-deny 'cargo-deny=0.19.*' || return 1
    export PATH=$PATH:$cache/cargo-deny/bin
}

# Programs that tests of the link, of clocks, of pooling and of the manual start. A test whose program is still missing says so itself.
set_up_link_programs() {
    local packages=()
    have nginx || [[ -x /usr/sbin/nginx ]] || packages+=(nginx-light)
    have pgbouncer || [[ -x /usr/sbin/pgbouncer ]] || packages+=(pgbouncer)
    have php || packages+=(php-cli)
    have ps || packages+=(procps)
    have curl || packages+=(curl)
    have jq || packages+=(jq)
    have faketime || packages+=(faketime)
    [[ ${#packages[@]} == 0 ]] || apt_install "${packages[@]}" || say "These packages are missing: ${packages[*]}"
}

# Debian has no PowerShell.
set_up_powershell() {
    have pwsh && return
    [[ -x $cache/powershell/bin/pwsh ]] || conda_install powershell powershell || return 1
    export PATH=$PATH:$cache/powershell/bin POWERSHELL_TELEMETRY_OPTOUT=1
}

# A real SMTP server, for the tests of mail.
set_up_mailpit() {
    have openssl || apt_install openssl || return 1
    have mailpit && return
    [[ -x $cache/mailpit/bin/mailpit ]] || conda_install mailpit mailpit || return 1
    export PATH=$PATH:$cache/mailpit/bin
}

# Unpacked from Debian's package, because installing that would start a Prometheus server. conda-forge's has no promtool.
set_up_promtool() {
    have promtool && return
    local folder=$cache/promtool
    if [[ ! -x $folder/bin/promtool ]]; then
        grep -qsx ID=debian /etc/os-release || return 1
        say "Unpacking promtool into $folder"
        [[ $EUID != 0 ]] || apt-get update -qq || return 1
        mkdir -p "$folder" && (
            cd "$folder" && apt-get download -qq prometheus &&
                dpkg-deb --fsys-tarfile prometheus_*.deb | tar -x --strip-components 2 ./usr/bin/promtool &&
                rm prometheus_*.deb
        ) || return 1
    fi
    export PATH=$PATH:$folder/bin
}

# A real LDAP server, for the tests of company sign-in. It is unpacked from Debian's packages, because installing those would start it.
set_up_slapd() {
    have openssl || apt_install openssl || return 1
    [[ ! ${ONBEAT_TEST_SLAPD:-} ]] || return 0
    local folder=$cache/slapd package
    if [[ ! -f $folder/unpacked ]]; then
        grep -qsx ID=debian /etc/os-release || return 1
        say "Unpacking slapd into $folder"
        [[ $EUID != 0 ]] || apt-get update -qq || return 1
        mkdir -p "$folder" && (
            cd "$folder" && apt-get download -qq slapd ldap-utils libltdl7 libwrap0 \
                "$(apt-cache depends ldap-utils | awk '/Depends: libldap/ { print $2 }')" || exit 1
            for package in *.deb; do dpkg-deb --extract "$package" . && rm "$package" || exit 1; done
            touch unpacked
        ) || return 1
    fi
    export ONBEAT_TEST_SLAPD=$folder
}

# Debian has no MySQL, and conda-forge no MariaDB. MariaDB's core packages start no service.
install_database() {
    scripts/database "$1" &>/dev/null && return
    case $1 in
    postgres) apt_install postgresql || conda_install postgres postgresql ;;
    mysql) conda_install mysql 'mysql-server=8.*' ;;
    mariadb) apt_install mariadb-server-core mariadb-client-core ;;
    esac
}

set_up_maven() { { have javac && have mvn; } || apt_install default-jdk-headless maven; }

# Services that embed XXL-JOB's published executors.
hosts=server/tests/it/published

set_up_java_hosts() {
    set_up_maven || return 1
    local version folder handlers
    for version in 2.2.0 2.5.0 3.3.2; do
        folder=$cache/xxl-job-core/$version
        if [[ ! -f $folder/fetched ]]; then
            say "Fetching xxl-job-core into $folder"
            mvn --batch-mode --quiet --file $hosts/java/pom.xml dependency:copy-dependencies \
                -Dxxl.version=$version -DoutputDirectory="$folder" && touch "$folder/fetched" || return 1
        fi
        if [[ $version == 2.2.* ]]; then handlers=2.2; else handlers=later; fi
        javac -encoding UTF-8 -proc:none -classpath "$folder/*" -d "$folder" \
            $hosts/java/Host.java $hosts/java/$handlers/Handlers.java || return 1
    done
    export ONBEAT_TEST_JAVA_HOSTS=$cache/xxl-job-core
}

# Hosts for the Java schedulers that the benchmark measures. Each has its own folder, as they need different versions of Quartz.
set_up_java_peers() {
    set_up_maven || return 1
    local sources=crates/rig/peers peer folder
    for peer in quartz elastic-job db-scheduler; do
        folder=$cache/java-peers/$peer
        if ! cmp -s $sources/pom.xml "$folder/fetched"; then
            say "Fetching $peer into $folder"
            rm -rf "$folder"
            mvn --batch-mode --quiet --file $sources/pom.xml --activate-profiles $peer dependency:copy-dependencies \
                -DoutputDirectory="$folder" && cp $sources/pom.xml "$folder/fetched" || return 1
        fi
        javac -encoding UTF-8 -proc:none -classpath "$folder/*" -d "$folder" $sources/*.java $sources/$peer/*.java || return 1
    done
}

set_up_go() { have go || apt_install golang-go; }

set_up_go_host() {
    set_up_go && (cd $hosts/go && go build -buildvcs=false -o "$cache/go-host" .) || return 1
    export ONBEAT_TEST_GO_HOST=$cache/go-host
}

set_up_pyxxl() {
    local version=0.4.8
    local venv=$cache/pyxxl-$version
    if ! "$venv/bin/python" -c 'import pyxxl' 2>/dev/null; then
        have python3 || return 1
        say "Installing pyxxl into $venv"
        python3 -m venv --clear "$venv" && "$venv/bin/pip" install --quiet pyxxl==$version || return 1
    fi
    export ONBEAT_TEST_PYTHON=$venv/bin/python
}

set_up_schemathesis() {
    local version=4.32.5
    local venv=$cache/schemathesis-$version
    if [[ ! -x $venv/bin/schemathesis ]]; then
        have python3 || return 1
        say "Installing Schemathesis into $venv"
        python3 -m venv --clear "$venv" && "$venv/bin/pip" install --quiet schemathesis==$version || return 1
    fi
    export ONBEAT_TEST_SCHEMATHESIS=$venv/bin/schemathesis
}

set_up_chromium() {
    find_chromium >/dev/null || apt_install chromium fonts-noto-cjk || return 1
    ONBEAT_TEST_CHROMIUM=$(find_chromium)
    export ONBEAT_TEST_CHROMIUM
}

# The last release, from which the rolling upgrade begins. It is built without the console, and apart from the checkout.
set_up_released_server() {
    [[ ! ${ONBEAT_TEST_RELEASED:-} ]] || return 0
    local commit=0a45933e10db0f07457d954e60fe1a21b24d7563
    local folder=$cache/released-${commit:0:7}
    if [[ ! -x $folder/onbeat ]]; then
        if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
            say "This checkout's history lacks the commit ${commit:0:7}. In a shallow clone, run: git fetch --unshallow"
            return 1
        fi
        say "Building ${commit:0:7} into $folder. This takes several minutes, once."
        mkdir -p "$folder/source" && git archive $commit | tar -x -C "$folder/source" &&
            (cd "$folder/source" && CARGO_TARGET_DIR=target cargo build --locked --package onbeat) &&
            mv "$folder/source/target/debug/onbeat" "$folder" && rm -r "$folder/source" || return 1
    fi
    export ONBEAT_TEST_RELEASED=$folder/onbeat
}
