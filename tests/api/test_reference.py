"""openapi.json names every error code and event type that the Rust source has."""

import json
import re

from processes import ROOT

TEXT = (ROOT / "openapi.json").read_text()
FILES = [file for folder in ("crates", "components") for file in (ROOT / folder).glob("*/src/**/*.rs")]
SOURCE = "\n".join(re.split(r"#\[cfg\(test\)\]\s*mod \w+ \{", file.read_text())[0] for file in FILES)
EVENTS = json.loads(TEXT)["components"]["schemas"]["Event"]["oneOf"]
DESCRIBED_TYPES = {kind for event in EVENTS for kind in event["properties"]["type"]["enum"]}
# Dotted names in the source that are a column, a host or a file.
OTHER_NAMES = r"head\.version|self\.alt|.*\.(conf|css|csv|db|html|js|json|sql|svg|toml|xml)"


def test_every_error_code_is_described() -> None:
    codes = set(re.findall(r'(?:Problem|Self)::new\(\s*\d{3},\s*"(\w+)"', SOURCE))
    assert {"insufficient_funds", "storage_busy"} <= codes, "the pattern no longer fits the source"
    assert sorted(code for code in codes if f"`{code}`" not in TEXT) == []


def test_every_event_type_that_is_spelled_out_is_described() -> None:
    types = {name for name in re.findall(r'"([a-z_]+\.[a-z_]+)"', SOURCE) if not re.fullmatch(OTHER_NAMES, name)}
    assert {"purchase.granted", "webhook.test"} <= types, "the pattern no longer fits the source"
    assert sorted(types - DESCRIBED_TYPES) == []
