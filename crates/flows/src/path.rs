//! A path under a participant's URL, which it cannot leave.

use percent_encoding::percent_decode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const PATH_BYTES: usize = 1_000;
const OUR_PARAMETERS: [&str; 4] = ["gid", "trans_type", "branch_id", "op"];

/// It starts with one slash, has no dot segment, and may end with a query.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Path(String);

impl TryFrom<String> for Path {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_plain = text.len() <= PATH_BYTES && text.is_ascii() && !text.contains('#');
        if !is_plain || !text.starts_with('/') || text.parse::<http::uri::PathAndQuery>().is_err() {
            return Err(format!("a path starts with a slash, is percent-encoded and has at most {PATH_BYTES} bytes"));
        }
        let (path, query) = text.split_once('?').unwrap_or((&text, ""));
        if could_leave(path.as_bytes()) {
            return Err("a path cannot have a dot segment, a backslash or a leading `//`, encoded or not".into());
        }
        match form_urlencoded::parse(query.as_bytes()).find(|(name, _)| OUR_PARAMETERS.contains(&&**name)) {
            Some((name, _)) => Err(format!("Onceward sets the parameter `{name}` itself")),
            None => Ok(Self(text)),
        }
    }
}

/// Each proxy on the way may decode it once more, and some servers ignore what follows a semicolon.
fn could_leave(path: &[u8]) -> bool {
    let mut names = path.split(|byte| b"/?#".contains(byte)).filter_map(|it| it.split(|byte| *byte == b';').next());
    let decoded: Vec<_> = percent_decode(path).collect();
    names.any(|name| matches!(name.trim_ascii(), b"." | b".."))
        || path.starts_with(b"//")
        || path.iter().any(|byte| *byte == b'\\' || byte.is_ascii_control())
        || (decoded != path && could_leave(&decoded))
}

impl From<Path> for String {
    fn from(path: Path) -> Self {
        path.0
    }
}

pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let start = format!("{path}{}", if path.contains('?') { '&' } else { '?' });
    form_urlencoded::Serializer::for_suffix(start, path.len() + 1).extend_pairs(pairs).finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_spelling_of_a_way_out_is_a_path() {
        let ways_out = "/.. /a/../b /./a /%2e%2E/a /.%2e /%252e%252e/a /a%2f..%2fb /..;x/a /a\\b /%5c //host /%2fhost \
            a @host http://host/a /a#b /a%0d%0a /é /a?op=cancel /a?x=1&g%69d=2 /..%3f /..%20/a";
        for path in ways_out.split(' ').chain(["", "/a b"]) {
            assert!(Path::try_from(path.to_owned()).is_err(), "{path}");
        }
        for path in ["/", "/a/b.c", "/a..b/...", "/a%20b", "/a?next=../b", "/100%"] {
            assert!(Path::try_from(path.to_owned()).is_ok(), "{path}");
        }
    }
}
