//! Lets a step use an earlier step's reply: `{"$reply": "/0/charge_id"}` is a JSON pointer into the list of replies.

use std::borrow::Cow;

use once::Problem;
use serde_json::Value;

const MARK: &str = "$reply";
/// A body with references can repeat a long reply many times.
const FILLED_BYTES: usize = 1 << 20;

/// Returns whether `json` has any. Each must name one of the steps before `position`.
pub fn check(json: &str, position: usize) -> Result<bool, Problem> {
    let mut found = false;
    replace(json, &mut |pointer| {
        found = true;
        let step = pointer.strip_prefix('/').and_then(|rest| rest.split('/').next()?.parse::<usize>().ok());
        let rule = || format!("`{MARK}` must point into an earlier step's reply, as \"/0/id\" does, not {pointer:?}.");
        step.filter(|step| *step < position).map(|_| Value::Null).ok_or_else(|| Problem::malformed(rule()))
    })?;
    Ok(found)
}

/// `replies` makes the list, if it is needed.
pub fn fill(json: &str, replies: impl Fn() -> Value) -> Result<Cow<'_, str>, Problem> {
    let (mut list, mut bytes) = (None, 0);
    replace(json, &mut |pointer| {
        let missing = || Problem::new(422, "reply_missing", format!("No earlier reply has {pointer:?}."));
        let value = list.get_or_insert_with(&replies).pointer(pointer).ok_or_else(missing)?;
        bytes += value.to_string().len();
        if bytes > FILLED_BYTES {
            return Err(Problem::new(413, "body_too_large", format!("The replies add over {FILLED_BYTES} bytes.")));
        }
        Ok(value.clone())
    })
}

type Lookup<'a> = &'a mut dyn FnMut(&str) -> Result<Value, Problem>;

/// JSON with no reference stays exactly as it was sent.
fn replace<'a>(json: &'a str, lookup: Lookup) -> Result<Cow<'a, str>, Problem> {
    if !json.contains(MARK) {
        return Ok(json.into());
    }
    let mut value =
        serde_json::from_str(json).map_err(|cause| Problem::malformed(format!("A step's JSON: {cause}.")))?;
    Ok(if walk(&mut value, lookup)? { value.to_string().into() } else { json.into() })
}

fn walk(value: &mut Value, lookup: Lookup) -> Result<bool, Problem> {
    let children: Vec<_> = match value {
        Value::Object(fields) if fields.contains_key(MARK) => {
            let pointer = fields[MARK].as_str().filter(|_| fields.len() == 1);
            *value =
                lookup(pointer.ok_or_else(|| Problem::malformed(format!("`{MARK}` takes text, and stands alone.")))?)?;
            return Ok(true);
        }
        Value::Object(fields) => fields.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    };
    children.into_iter().try_fold(false, |found, child| Ok(walk(child, lookup)? | found))
}
