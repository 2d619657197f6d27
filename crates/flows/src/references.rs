//! Lets a step use an earlier step's reply: `{"$reply": "/0/charge_id"}` is a JSON pointer into the list of replies.
//!
//! JSON is handled as text, so that no number loses a digit on the way.

use std::collections::BTreeMap;

use once::{Fault, Problem, Stop, Tx, store::to_json};
use serde_json::value::RawValue;

use crate::{course::Step, text::Text};

const MARK: &str = "$reply";
const MAX_DEPTH: usize = 32;
/// A body with references can repeat a long reply many times.
const FILLED_BYTES: usize = 1 << 20;

/// Each reference must name one of the steps before `position`. If there are any, returns the JSON with a likely value
/// in the place of each, so that the rest of it can be checked.
pub fn check(json: &str, position: usize) -> Result<Option<String>, Problem> {
    replace(json, "", 0, &mut |field, pointer| {
        let rule = || format!("`{MARK}` must point into an earlier step's reply, as \"/0/id\" does, not {pointer:?}.");
        split(pointer)
            .map(|(step, _)| step)
            .filter(|step| *step < position)
            .ok_or_else(|| Problem::malformed(rule()))?;
        Ok(match field {
            "amount" | "token" => "1".into(),
            "metadata" => "{}".into(),
            _ => to_json(&format!("{MARK} for {field}")),
        })
    })
}

pub fn fill(tx: &mut Tx, text: &Text, earlier: &[Step]) -> Result<String, Stop> {
    fill_with(&text.read(tx)?, |position| earlier.get(position).map_or(Ok(None), |step| step.reply(tx)))
}

fn fill_with(json: &str, mut reply: impl FnMut(usize) -> Result<Option<String>, Fault>) -> Result<String, Stop> {
    let mut bytes = 0;
    let filled = replace(json, "", 0, &mut |_, pointer| {
        let missing = || Problem::new(422, "reply_missing", format!("No earlier reply has {pointer:?}."));
        let (step, mut names) = split(pointer).ok_or_else(missing)?;
        let found = reply(step)?.and_then(|reply| names.try_fold(reply, |json, name| child(&json, name)));
        let value = found.ok_or_else(missing)?;
        bytes += value.len();
        if bytes > FILLED_BYTES {
            let cause = format!("The replies add over {FILLED_BYTES} bytes.");
            return Err(Stop::from(Problem::new(413, "body_too_large", cause)));
        }
        Ok(value)
    });
    Ok(filled?.unwrap_or_else(|| json.into()))
}

fn split(pointer: &str) -> Option<(usize, impl Iterator<Item = &str>)> {
    let mut names = pointer.strip_prefix('/')?.split('/');
    Some((names.next()?.parse().ok()?, names))
}

fn fields(json: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json).ok()
}

fn items(json: &str) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json).ok()
}

fn child(json: &str, name: &str) -> Option<String> {
    let field = || fields(json)?.remove(&name.replace("~1", "/").replace("~0", "~"));
    field().or_else(|| items(json)?.get(name.parse::<usize>().ok()?).copied()).map(|child| child.get().into())
}

/// Takes the name of the field that a reference is in, and its pointer.
type Lookup<'a, E> = &'a mut dyn FnMut(&str, &str) -> Result<String, E>;

/// None if it has no reference.
fn replace<E: From<Problem>>(json: &str, field: &str, depth: usize, lookup: Lookup<E>) -> Result<Option<String>, E> {
    if !json.contains(MARK) {
        return Ok(None);
    }
    if depth > MAX_DEPTH {
        return Err(Problem::malformed(format!("`{MARK}` can be at most {MAX_DEPTH} levels deep.")).into());
    }
    let (brackets, children): (_, Vec<_>) = match (fields(json), items(json)) {
        (Some(fields), _) if fields.contains_key(MARK) => {
            let pointer = serde_json::from_str::<String>(fields[MARK].get()).ok().filter(|_| fields.len() == 1);
            let rule = || Problem::malformed(format!("`{MARK}` takes text, and stands alone."));
            return lookup(field, &pointer.ok_or_else(rule)?).map(Some);
        }
        (Some(fields), _) => (['{', '}'], fields.into_iter().map(|(name, child)| (Some(name), child)).collect()),
        (_, Some(items)) => (['[', ']'], items.into_iter().map(|child| (None, child)).collect()),
        _ => return Ok(None),
    };
    let (mut parts, mut has_references) = (Vec::new(), false);
    for (name, child) in children {
        let replaced = replace(child.get(), name.as_deref().unwrap_or(field), depth + 1, lookup)?;
        has_references |= replaced.is_some();
        parts.push(
            name.map(|name| to_json(&name) + ":").unwrap_or_default() + replaced.as_deref().unwrap_or(child.get()),
        );
    }
    Ok(has_references.then(|| format!("{}{}{}", brackets[0], parts.join(","), brackets[1])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_every_digit_and_other_text_stays_as_it_is() {
        let reply = |_| Ok(Some(r#"{"a/b": [0, 1234567890.123456789]}"#.to_owned()));
        let body = r#"{"big":100000000000000000001,"list":[19.90,{"$reply":"/0/a~1b/1"}],"note":"$reply"}"#;
        assert_eq!(fill_with(body, reply).unwrap(), body.replace(r#"{"$reply":"/0/a~1b/1"}"#, "1234567890.123456789"));
        assert_eq!(check(r#"{ "note": "$reply" }"#, 0), Ok(None));
        assert_eq!(
            check(&format!(r#"{}"$reply"{}"#, "[".repeat(9_999), "]".repeat(9_999)), 1).unwrap_err().status,
            400
        );
    }
}
