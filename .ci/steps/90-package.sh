#!/usr/bin/env bash
# Each way to install has to give a binary that takes a change from `init` to a cleared push.
set -euo pipefail

temp_dir=$(mktemp -d)
trap 'rm -rf "$temp_dir"' EXIT
root=$PWD
ensure_installed objdump:binutils curl:curl openssl:openssl

python3 -m venv "$temp_dir/tools"
"$temp_dir/tools/bin/pip" install --quiet -r packaging/requirements.txt

# The packages are built from the packaged crate, which shows that `cargo install` has all its files.
export CARGO_TARGET_DIR=$root/target/packages CARGO_PROFILE_DEV_STRIP=symbols
cargo package --locked --allow-dirty --no-verify --quiet
cd "$temp_dir"
mkdir crate
tar -xzf "$CARGO_TARGET_DIR"/package/git-harmonia-*.crate -C crate --strip-components 1
cp -r "$root/packaging" "$root/pyproject.toml" crate
# A smoke test gains less from optimised dependencies than they cost to compile.
sed -i 's/^opt-level = 3$/opt-level = 0/' crate/Cargo.toml
PATH=$temp_dir/tools/bin:$PATH python3 crate/packaging/build.py --profile dev --out dist
rm -rf crate
(cd dist && sha256sum --check --quiet SHA256SUMS)

# Git, Node.js and the system's tools, without Rust.
mkdir system
for program in git node npm; do ln -s "$(command -v "$program")" system; done
system_path=$temp_dir/system:/usr/bin:/bin
run_without_rust() { env -i HOME="$temp_dir/home" PATH="$system_path" "$@"; }

python3 -m venv wheel
run_without_rust wheel/bin/pip install --quiet --no-index dist/*.whl
run_without_rust "$root/.ci/smoke.sh" wheel/bin
run_without_rust wheel/bin/git-harmonia demo </dev/null >/dev/null
newest_glibc=$(objdump -T wheel/bin/git-harmonia | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -1)
printf '%s\n' "$newest_glibc" GLIBC_2.17 | sort -CV

run_without_rust npm install --silent --offline --prefix local ./dist/*.tgz
run_without_rust "$root/.ci/smoke.sh" local/node_modules/.bin
run_without_rust npm install --silent --offline --global --prefix global ./dist/*.tgz
run_without_rust "$root/.ci/smoke.sh" global/bin

# The action's installer, with the right checksum and with a wrong one.
read -r checksum archive < <(grep 'tar\.gz$' dist/SHA256SUMS)
install_archive() {
  run_without_rust ARCHIVE_URL="file://$temp_dir/dist/$archive" ARCHIVE_SHA256="$1" "$root/action/install.sh" "$temp_dir/action"
}
install_archive "$checksum"
action/bin/git-harmonia --version
if install_archive "${checksum//[0-9]/0}" >/dev/null || [ -e action/bin/git-harmonia ]; then
  echo "an archive with a wrong checksum was installed" >&2
  exit 1
fi
