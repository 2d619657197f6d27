//! Lists, a page at a time.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Problem, Stop,
    limits::{PAGE_DEFAULT, PAGE_MAX},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Paging {
    /// The `next` of the page before.
    pub after: Option<String>,
    /// From 1 to 1,000. The default is 100.
    pub limit: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    pub data: Vec<T>,
    /// Pass it as `after`. It is null on the last page.
    pub next: Option<String>,
}

impl Paging {
    /// One more than the page holds, which shows whether another follows.
    pub fn rows_to_read(&self) -> Result<i64, Problem> {
        match self.limit.unwrap_or(PAGE_DEFAULT) {
            limit @ 1..=PAGE_MAX => Ok(i64::from(limit) + 1),
            _ => Err(Problem::malformed(format!("`limit` must be from 1 to {PAGE_MAX}."))),
        }
    }

    pub fn after_number(&self) -> Result<i64, Problem> {
        self.after.as_deref().unwrap_or("0").parse().ok().filter(|after| *after >= 0).ok_or_else(bad_cursor)
    }

    /// The cursor of a list that runs from the newest back.
    pub fn before_number(&self) -> Result<i64, Problem> {
        if self.after.is_some() { self.after_number() } else { Ok(i64::MAX) }
    }

    pub fn after_text(&self) -> Result<String, Problem> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(self.after.as_deref().unwrap_or_default());
        bytes
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok())
            .filter(|text| !text.contains('\0'))
            .ok_or_else(bad_cursor)
    }

    /// A cursor for [`Self::after_text`], which needs no escaping in a query.
    pub fn text_cursor(text: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode(text)
    }

    /// A cursor of two numbers with a hyphen between them.
    pub fn after_pair(&self) -> Result<(i64, i64), Problem> {
        let pair = self.after.as_deref().unwrap_or("0-0").split_once('-');
        pair.and_then(|(first, second)| Some((first.parse().ok()?, second.parse().ok()?))).ok_or_else(bad_cursor)
    }

    pub fn page<R, T>(
        &self,
        rows: Vec<R>,
        cursor: impl Fn(&R) -> String,
        show: impl FnMut(R) -> Result<T, Stop>,
    ) -> Result<Page<T>, Stop> {
        Page::new(rows, self.rows_to_read()? - 1, cursor, show)
    }
}

impl<T> Page<T> {
    /// `rows` has one more than `size` if another page follows.
    pub fn new<R>(
        mut rows: Vec<R>,
        size: i64,
        cursor: impl Fn(&R) -> String,
        show: impl FnMut(R) -> Result<T, Stop>,
    ) -> Result<Self, Stop> {
        let mut next = None;
        if rows.len() as i64 > size {
            rows.pop();
            next = rows.last().map(cursor);
        }
        Ok(Self { data: rows.into_iter().map(show).collect::<Result<_, _>>()?, next })
    }
}

fn bad_cursor() -> Problem {
    Problem::malformed("`after` must be the `next` of an earlier page.")
}
