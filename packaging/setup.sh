#!/usr/bin/env bash
# Installs whatever Fuselens needs and this machine lacks, saying what. Made for Debian 12 and Ubuntu 24.04.
#
#   packaging/setup.sh [test] [lint] [package] | wheel | decoder
#
# It always covers building. `test` adds a real PyTorch and an sshd, `lint` the linters, and `package` the tools that make
# packages. `wheel` is for a build that pip starts: it leaves out the window, and only names missing system packages.
# `decoder` fetches only the library that decodes scripts, for a build that was started without this script.
# What is not a system package goes into the user's cache folder, where every checkout shares it, and is linked from .deps.
set -euo pipefail
cd "$(dirname "$0")/.."

engine_packages=(
    g++ libb64-dev libcli11-dev libfmt-dev libpugixml-dev libseccomp-dev libsqlite3-dev libsqlitecpp-dev libutf8proc-dev
    nlohmann-json3-dev python3-dev python3-venv
)
build_packages=(
    "${engine_packages[@]}" ca-certificates ccache cmake make mold ninja-build pkg-config
    libbenchmark-dev libgmock-dev libgtest-dev
    fonts-dejavu-core libgl-dev libgraphviz-dev qt6-base-dev qt6-qpa-plugins qt6-svg-dev
)
test_packages=(desktop-file-utils git groff-base libnss-wrapper libwrap0 openssh-client)
packaging_packages=(dpkg-dev file)
packaging_wheels=('scikit-build-core>=0.10')
lint_packages=(clang-format-19 clang-tidy-19 git shellcheck)
lint_wheels=(mypy==2.5.0 ruff==0.17.8)
cuda_wheels=(
    'nvidia-cublas>=13.0,<13.2' 'nvidia-cuda-cccl==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-cupti==13.0.*'
    'nvidia-cuda-nvrtc==13.0.*' 'nvidia-cuda-runtime==13.0.*'
)
disassembler_wheel='nvidia-cuda-nvdisasm>=13.2,<14'
decoder_wheel=charset-normalizer==3.5.3
torch_packages=(python=3.12 'pytorch-cpu>=2.11' numpy)

cache=${XDG_CACHE_HOME:-$HOME/.cache}/fuselens-build
# The one that python3-venv serves, whatever else is on PATH.
python=$(PATH=/usr/bin:$PATH command -v python3 || echo /usr/bin/python3)

say() { echo "setup: $*" >&2; }

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "this system has no apt. It needs its own equivalents of: $*"
        return
    fi
    local package missing=() elevate=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if $wants_wheel; then
        say "if the build fails, run this as root: apt-get install ${missing[*]}"
        return
    fi
    if ((EUID != 0)); then
        if ! command -v sudo >/dev/null; then
            say "there is no sudo, so run this as root: apt-get install ${missing[*]}"
            exit 3
        fi
        elevate=(sudo)
    fi
    say "installing with ${elevate[*]:+sudo }apt-get: ${missing[*]}"
    # One broken third-party source fails the update, yet seldom matters to these packages.
    "${elevate[@]}" apt-get update -qq || say "apt-get update failed; trying with the lists as they are"
    "${elevate[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >/dev/null
}

# provide NAME WHAT MAKER REQUIREMENT...: links .deps/NAME to a cached folder, which `MAKER FOLDER REQUIREMENT...` fills
# unless it has done so for these requirements before. An interrupted attempt is started afresh.
provide() {
    local name=$1 what=$2 maker=$3
    shift 3
    local folder
    folder=$cache/$name-$(echo "$(uname -m) $("$python" --version) $*" | sha256sum | cut -c1-12)
    mkdir -p "$cache" .deps
    (
        flock 9
        if [[ ! -e $folder/.complete ]]; then
            say "installing $what into $folder"
            rm -rf "$folder"
            "$maker" "$folder" "$@"
            touch "$folder/.complete"
        fi
    ) 9>"$folder.lock"
    ln -sfnT "$folder" ".deps/$name"
}

make_venv() {
    "$python" -m venv --clear "$1" && "$1/bin/pip" install --quiet "${@:2}"
}

make_wheels() {
    make_venv "$1/pip" pip
    "$1/pip/bin/pip" install --quiet --no-deps --only-binary :all: --target "$1" "${@:2}"
    rm -rf "$1/pip"
}

# The wheel with no compiled code, since any Python from 3.10 on may import it.
make_decoder() {
    make_wheels "$1" --platform any "${@:2}"
}

# conda-forge's CPU build is a tenth of the size of pip's, which brings all of CUDA along.
make_torch() {
    local folder=$1 client
    shift
    for client in micromamba mamba conda; do
        if command -v "$client" >/dev/null; then
            "$client" create --yes --quiet --prefix "$folder" --override-channels --channel conda-forge "$@" >/dev/null && return
            rm -rf "$folder"
        fi
    done
    make_venv "$folder.installer" py-rattler &&
        "$folder.installer/bin/python" packaging/conda_environment.py "$folder" "$@" && rm -rf "$folder.installer" && return
    rm -rf "$folder" "$folder.installer"
    say "conda-forge could not be used; taking PyTorch from pip, which is several GB"
    make_venv "$folder" 'torch>=2.11' numpy
}

# Unpacked, not installed: installing the package would start a server on every interface.
make_sshd() {
    local folder=$1
    mkdir -p "$folder"
    (cd "$folder" && apt-get download -qq -o APT::Sandbox::User=root "$2" && dpkg-deb --extract ./*.deb . && rm ./*.deb)
}

provide_decoder() {
    provide decoder "charset_normalizer, which the build copies beside the Python package," make_decoder "$decoder_wheel"
}

has_torch() {
    .deps/torch/bin/python -c 'import importlib.util as u; exit(u.find_spec("torch") is None)' 2>/dev/null
}

wants_test=false
wants_lint=false
wants_package=false
wants_wheel=false
for part; do
    case $part in
    test) wants_test=true wants_package=true ;;
    package) wants_package=true ;;
    wheel) wants_wheel=true ;;
    decoder) provide_decoder; exit ;;
    lint) wants_lint=true ;;
    *)
        say "usage: packaging/setup.sh [test] [lint] [package] | wheel | decoder"
        exit 2
        ;;
    esac
done

packages=("${build_packages[@]}")
if $wants_wheel; then
    packages=("${engine_packages[@]}")
fi
if $wants_package; then
    packages+=("${packaging_packages[@]}")
fi
if $wants_test; then
    packages+=("${test_packages[@]}")
fi
if $wants_lint; then
    packages+=("${lint_packages[@]}")
fi
install_packages "${packages[@]}"

if ! cmake -P cmake/Cuda.cmake 2>/dev/null; then
    provide cuda "NVIDIA's wheels (600 MB), as there is no CUDA toolkit," make_wheels "${cuda_wheels[@]}"
fi
if ! $wants_wheel; then
    provide_decoder
    provide nvdisasm "nvdisasm, for SASS listings," make_wheels "$disassembler_wheel"
fi
if $wants_test && ! has_torch; then
    provide torch "PyTorch for the tests" make_torch "${torch_packages[@]}"
fi
if $wants_test && [[ ! -e /usr/sbin/sshd ]] && command -v apt-get >/dev/null; then
    provide sshd "an ssh server for the tests" make_sshd openssh-server
fi
if $wants_package; then
    provide wheel scikit-build-core make_venv "${packaging_wheels[@]}"
fi
if $wants_lint; then
    provide lint "${lint_wheels[*]}" make_venv "${lint_wheels[@]}"
fi
