//! A token store that never fails.

use std::{cell::RefCell, collections::BTreeMap};

use once::ports::Tokens;

#[derive(Default)]
pub struct Counters(pub RefCell<BTreeMap<String, i64>>);

impl Tokens for Counters {
    fn increment(&self, name: &str, by: i64) -> Option<i64> {
        Some(*self.0.borrow_mut().entry(name.into()).and_modify(|count| *count += by).or_insert(by))
    }

    fn delete(&self, names: &[String]) {
        self.0.borrow_mut().retain(|name, _| !names.contains(name));
    }

    fn names(&self) -> Vec<String> {
        self.0.borrow().keys().cloned().collect()
    }
}
