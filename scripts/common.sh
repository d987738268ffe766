# shellcheck shell=bash
# What the scripts share. They source it from the repository's root.

# Builds the debug binary, and puts it on PATH.
build_baton() {
  local program
  for program in cargo cc git; do
    if ! command -v "$program" > /dev/null; then
      echo "$program is missing: Baton needs Rust, a C compiler and git" >&2
      exit 1
    fi
  done
  # With any test among the targets, dependencies get the features that the tests give them, and are built only once.
  cargo build --locked --bin baton --test simulation
  PATH=$(realpath "${CARGO_TARGET_DIR:-target}/debug"):$PATH
}

# Makes a folder, $scratch, with a BATON_HOME in it. Both go when the script ends, as do its background jobs.
use_scratch_home() {
  scratch=$(mktemp -d)
  unset "${!BATON_@}"
  export BATON_HOME=$scratch/home
  trap 'baton down 2> /dev/null; jobs -pr | xargs -r kill; rm -rf "$scratch"' EXIT
}
