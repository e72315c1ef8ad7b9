# Sourced by scripts/teleflop and scripts/test. `set_up [EXTRA]` leaves a working .venv, with the
# pinned versions and the CUDA libraries that fit this machine's driver.

root=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd)
venv=$root/.venv
uv=uv==0.13.15

pip() {
  "$venv/bin/python" -m pip --disable-pip-version-check "$@"
}

fail() {
  echo "error: $*" >&2
  exit 1
}

find_python() {
  for python in "${PYTHON:-python3}" python3.13 python3.12 python3.11 python3.14 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      return
    fi
  done
  fail "Teleflop needs Python 3.11 or newer. Install it, or name it in PYTHON."
}

# Prints cuda13, cuda12 or cpu. Asking the driver its version touches no GPU. Asking the GPUs is
# slow, so they are not asked again once CUDA 13 is installed.
platform() {
  "$1" -S - "$(cat "$venv/platform" 2>/dev/null)" <<'END'
import ctypes
import sys


def ask(function, *args):
    answer = ctypes.c_int()
    function(ctypes.byref(answer), *args)
    return answer.value


def capabilities():
    for index in range(ask(cuda.cuDeviceGetCount) if cuda.cuInit(0) == 0 else 0):
        gpu = ask(cuda.cuDeviceGet, index)
        yield tuple(ask(cuda.cuDeviceGetAttribute, part, gpu) for part in (75, 76))


try:
    cuda = ctypes.CDLL("libcuda.so.1")
    version = ask(cuda.cuDriverGetVersion)
except OSError:
    version = 0
# CUDA 13 compiles for no GPU older than Turing, though its driver still runs them.
if version >= 13000 and (sys.argv[1] == "cuda13" or all(c >= (7, 5) for c in capabilities())):
    print("cuda13")
else:
    print("cuda12" if version >= 12000 else "cpu")
END
}

make_venv() {
  find_python
  "$python" -m venv --clear "$venv" >&2 ||
    fail "Python cannot make a virtual environment. On Debian and Ubuntu, install python3-venv."
  echo "$root" >"$venv/made-for"
}

# uv installs in a fifth of pip's time. It reads none of pip's settings, so it is told pip's index,
# and pip takes over wherever it fails.
install_quickly() {
  pip install --quiet --retries 1 "$uv" || return
  index=$(pip config list | sed -n "s/^[^=]*\.index-url='\(.*\)'$/\1/p" | head -n 1)
  (
    [ -z "$index" ] || export UV_DEFAULT_INDEX="${UV_DEFAULT_INDEX:-$index}"
    "$venv/bin/uv" pip install --quiet --system-certs --python "$venv/bin/python" "$@"
  )
}

set_up() {
  # A virtual environment does not survive a move of its folder, or the loss of its Python.
  if [ "$(cat "$venv/made-for" 2>/dev/null)" != "$root" ] || [ ! -x "$venv/bin/python" ]; then
    make_venv
  fi
  platform=$(platform "$venv/bin/python")
  # The CUDA extras of two drivers hold the same modules, and cannot share an environment.
  if [ "$(cat "$venv/platform" 2>/dev/null || echo "$platform")" != "$platform" ]; then
    make_venv
  fi
  echo "$platform" >"$venv/platform"

  case $platform,${1:-} in
    cpu,) extras= ;;
    cpu,*) extras="[$1,nvrtc]" ;;
    *) extras="[$platform${1:+,$1}]" ;;
  esac
  pins=$root/requirements/$platform.txt
  recipe=$(cat "$root/pyproject.toml" "$pins" | cksum)
  stamp=$venv/installed${1:+-$1}
  if [ "$(cat "$stamp" 2>/dev/null)" != "$recipe" ]; then
    echo "Installing Teleflop$extras into $venv, once..." >&2
    (
      # The tests import a small part of what they install, and compile that as they go.
      [ "${1:-}" = test ] || export UV_COMPILE_BYTECODE=1
      cd "$root"
      set -- --constraint "requirements/$platform.txt" --editable ".$extras"
      install_quickly "$@" 2>/dev/null || pip install --quiet "$@"
    ) >&2 || fail "The installation failed."
    echo "$recipe" | tee "$stamp" >"$venv/installed"
  fi
}
