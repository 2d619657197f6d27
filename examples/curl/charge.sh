#!/bin/sh
# Charges a customer's coins for an order, once, however often it is run: charge.sh ORDER CUSTOMER AMOUNT
set -eu
order=$1 customer=$2 amount=$3

# The key comes from the order, so a later run sends the same one. The body must not change either.
key="order:$order:charge"
body=$(jq -n --arg from "customer:$customer:coins" --argjson amount "$amount" --arg order "$order" \
    '{from: $from, to: "shop", amount: $amount, reference: $order}')

reply=$(mktemp)
trap 'rm -f "$reply"' EXIT
# curl retries a lost reply, a 429 and a passing 5xx. With --fail it would retry refusals too.
status=$(curl --silent --show-error --max-time 30 --retry 7 --retry-all-errors \
    --output "$reply" --write-out '%{http_code}' "$ONCEWARD_URL/v1/transfers" \
    -H "Authorization: Bearer $ONCEWARD_API_KEY" -H "Idempotency-Key: $key" \
    -H 'Content-Type: application/json' --data-binary "$body")

if [ "$status" != 201 ]; then
    cat "$reply" >&2
    exit 1
fi
jq -r .id "$reply"
