//! The model cannot know the ids and words that the product will choose, so its JSON has holes.
//!
//! | In a pattern | Matches |
//! |---|---|
//! | `"*"` | Anything |
//! | `"~name"` | Any text, but the same each time |
//! | `"?name"` | Any text, but the same each time, and no other name's |
//! | `null` | Null, or a field that is absent |
//! | `["in any order", …]` | A list of the other items. No item may fit two of them |

use std::{collections::BTreeMap, rc::Rc};

use serde_json::Value;

pub const ANY: &str = "*";
pub const IN_ANY_ORDER: &str = "in any order";

/// What each hole has turned out to be.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Names(Rc<BTreeMap<Rc<str>, Rc<str>>>);

impl Names {
    /// The rest of the name of a hole that starts with `prefix` and stands for `text`.
    pub fn find(&self, prefix: &str, text: &str) -> Option<&str> {
        self.0.iter().filter(|(_, known)| ***known == *text).find_map(|(hole, _)| hole.strip_prefix(prefix))
    }

    /// Fills holes as it goes, so the names are spoilt if it fails.
    pub fn fit(&mut self, pattern: &Value, actual: &Value) -> bool {
        match (pattern, actual) {
            (Value::String(any), _) if any == ANY => true,
            (Value::String(hole), Value::String(text)) if hole.starts_with(['?', '~']) => self.fill(hole, text),
            (Value::Array(patterns), Value::Array(items)) if pattern[0] == IN_ANY_ORDER => {
                patterns.len() == items.len() + 1 && patterns[1..].iter().all(|it| self.fit_one_of(it, items))
            }
            (Value::Array(patterns), Value::Array(items)) => {
                patterns.len() == items.len() && patterns.iter().zip(items).all(|(it, item)| self.fit(it, item))
            }
            (Value::Object(patterns), Value::Object(fields)) => {
                fields.keys().all(|name| patterns.contains_key(name))
                    && patterns.iter().all(|(name, it)| self.fit(it, &actual[name]))
            }
            _ => pattern == actual,
        }
    }

    fn fit_one_of(&mut self, pattern: &Value, items: &[Value]) -> bool {
        items.iter().find(|item| self.clone().fit(pattern, item)).is_some_and(|item| self.fit(pattern, item))
    }

    fn fill(&mut self, hole: &str, text: &str) -> bool {
        if let Some(known) = self.0.get(hole) {
            return **known == *text;
        }
        let taken = hole.starts_with('?') && self.find("?", text).is_some();
        Rc::make_mut(&mut self.0).insert(hole.into(), text.into());
        !taken
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fits(pattern: Value, actual: Value) -> bool {
        Names::default().fit(&pattern, &actual)
    }

    #[test]
    fn a_hole_keeps_its_first_text_and_an_id_is_not_shared() {
        assert!(fits(json!(["?a", "?a", "~b", "~c"]), json!(["x", "x", "y", "y"])));
        assert!(!fits(json!(["~a", "~a"]), json!(["x", "y"])));
        assert!(!fits(json!(["?a", "?b"]), json!(["x", "x"])));
    }

    #[test]
    fn nothing_may_be_missing_or_extra() {
        assert!(fits(json!({"a": 1, "b": null}), json!({"a": 1})));
        assert!(!fits(json!({"a": 1, "b": 2}), json!({"a": 1})));
        assert!(!fits(json!({"a": 1}), json!({"a": 1, "b": 2})));
        assert!(!fits(json!([1]), json!([1, 1])));
        assert!(fits(json!([IN_ANY_ORDER, 1, 2]), json!([2, 1])));
        assert!(!fits(json!([IN_ANY_ORDER, 1, 2]), json!([1, 1])));
        assert!(!fits(json!([IN_ANY_ORDER, 1]), json!([1, 2])));
    }
}
