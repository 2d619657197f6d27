//! Lets a step use an earlier step's reply: `{"$reply": "/0/charge_id"}` is a JSON pointer into the list of replies.
//!
//! JSON is handled as text, so that no number loses a digit on the way.

use std::collections::{BTreeMap, btree_map::Entry};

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
        let (_, names) =
            split(pointer).filter(|(step, _)| *step < position).ok_or_else(|| Problem::malformed(rule()))?;
        if names.count() > MAX_DEPTH {
            return Err(Problem::malformed(format!("`{MARK}` can point at most {MAX_DEPTH} levels into a reply.")));
        }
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
    let (mut bytes, mut replies) = (0, BTreeMap::new());
    let filled = replace(json, "", 0, &mut |_, pointer| {
        let missing = || Problem::new(422, "reply_missing", format!("No earlier reply has {pointer:?}."));
        let (step, mut names) = split(pointer).ok_or_else(missing)?;
        let whole = match replies.entry(step) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unread) => unread.insert(Part::of(&reply(step)?.ok_or_else(missing)?)),
        };
        let value = names.try_fold(whole, Part::child).ok_or_else(missing)?.json.clone();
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

/// A reply, or a value in it. It is parsed once, however many references lead through it.
struct Part {
    json: String,
    children: Option<(BTreeMap<String, Part>, Vec<Part>)>,
}

impl Part {
    fn of(json: &str) -> Self {
        Self { json: json.into(), children: None }
    }

    fn child(&mut self, name: &str) -> Option<&mut Self> {
        let (by_name, by_index) = self.children.get_or_insert_with(|| {
            let by_name = fields(&self.json).into_iter().flatten().map(|(name, child)| (name, Self::of(child.get())));
            (by_name.collect(), items(&self.json).into_iter().flatten().map(|child| Self::of(child.get())).collect())
        });
        by_name
            .get_mut(&name.replace("~1", "/").replace("~0", "~"))
            .or_else(|| by_index.get_mut(name.parse::<usize>().ok()?))
    }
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
    fn a_reply_is_read_once_for_all_its_references() {
        let (numbers, mut reads) = (to_json(&Vec::from_iter(0..9_000)), 0);
        let body: Vec<_> = (0..9_000).map(|index| serde_json::json!({MARK: format!("/0/items/{index}")})).collect();
        let filled = fill_with(&to_json(&body), |_| {
            reads += 1;
            Ok(Some(format!(r#"{{"items":{numbers}}}"#)))
        });
        assert_eq!((filled.unwrap(), reads), (numbers, 1));
        let pointing = |levels| check(&format!(r#"{{"$reply":"/0{}"}}"#, "/a".repeat(levels)), 1).is_ok();
        assert_eq!([32, 33].map(pointing), [true, false]);
    }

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
