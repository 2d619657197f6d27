#!/bin/sh
# Serves Onceward beside the stand-in App Store, on data that is thrown away. The archive has it as bin/onceward-try.
set -eu
bin=$(cd "$(dirname "$0")" && pwd)
export LISTEN="${LISTEN:-127.0.0.1:3000}"
# A made-up purchase must never reach a real database.
unset SPIN_VARIABLE_DATABASE_URL SPIN_VARIABLE_SELF_URL SPIN_VARIABLE_API_KEY SPIN_VARIABLE_ADMIN_KEY

state=$(mktemp -d)
"$bin/onceward-sandbox" --listen 127.0.0.1:0 >"$state/settings" 2>"$state/store.log" &
sandbox=$!
app=
trap 'kill $sandbox $app 2>/dev/null || true; wait; rm -rf "$state"' EXIT
trap 'exit 0' HUP INT TERM

until grep -qs 'App Store is at .*/settings' "$state/store.log"; do
    kill -0 "$sandbox" 2>/dev/null || { cat "$state/store.log" >&2; exit 1; }
    sleep 0.1
done
store=$(sed -n 's/.*App Store is at \([^ ]*\): .*/\1/p' "$state/store.log")
while read -r name _ value; do
    value=${value#\"}
    export "SPIN_VARIABLE_$(echo "$name" | tr '[:lower:]' '[:upper:]')=$(printf %b "${value%\"}")"
done <"$state/settings"

cat <<END
Once it is serving, define a product and buy it from another terminal. Ctrl-C stops it and deletes the data.

  curl -s -X PUT http://$LISTEN/v1/admin/products/pro.monthly -H "Authorization: Bearer \$(cat $state/admin_key)" -d '{"entitlements": ["pro"]}'
  curl -s $store/purchases -d '{"customer_id": "me", "product_id": "pro.monthly"}' |
    curl -s http://$LISTEN/v1/receipts -H "Authorization: Bearer \$(cat $state/api_key)" -d @-

END
"$bin/onceward" up --state-dir "$state" &
app=$!
wait "$app"
