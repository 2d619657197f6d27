#!/bin/sh
# Packs what has been built, and prints the archive's path: dist.sh TOOLS_FOLDER [OUTPUT_FOLDER]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
tools=${1:?give the folder that has onceward and onceward-sandbox}
output=${2:-$target/dist}

version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$root/spin.toml")
name=onceward-${version:?spin.toml has no version}-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
package=$work/$name
mkdir -p "$package/bin" "$package/wasm" "$output"

cp "$tools/onceward" "$tools/onceward-sandbox" "$target/runner/onceward-runner" "$package/bin"
cp "$root/tools/dist-try.sh" "$package/bin/onceward-try"

# The comment that stands above a build command goes with it.
awk '/^#/ { comment = comment $0 "\n"; next } !/^build\./ { printf "%s%s\n", comment, $0 } { comment = "" }' \
    "$root/spin.toml" | sed 's|^source = "target/wasm32-wasip2/release/|source = "wasm/|' >"$package/spin.toml"
sed -n 's|^source = "wasm/\(.*\)"$|\1|p' "$package/spin.toml" | while read -r file; do
    cp "$target/wasm32-wasip2/release/$file" "$package/wasm"
done

tar -C "$root" -cf "$work/files.tar" --exclude node_modules --exclude examples/typescript/build --exclude __pycache__ \
    runtime-config.toml openapi.json LICENSE-APACHE LICENSE-MIT README.md docs examples deploy
tar -C "$package" -xf "$work/files.tar"

# Unpacked by root, the files must be root's and readable by the service's user.
chmod -R u+w,go-w,a+rX "$package"
tar -C "$work" -czf "$work/archive" --owner 0 --group 0 --numeric-owner "$name"
mv "$work/archive" "$output/$name.tar.gz"
echo "$output/$name.tar.gz"
