//! Random transfers, singly or in batches. Each is entered in the books once it is answered.

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{ACCOUNTS, Books, HOT_ACCOUNT};
use crate::load::{Request, Work, on_all_cores};

/// Always of one unit, as the peers' are.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub from: usize,
    pub to: usize,
}

impl Transfer {
    pub fn parse(body: &str) -> anyhow::Result<Self> {
        #[derive(Deserialize)]
        struct Body<'a> {
            from: &'a str,
            to: &'a str,
        }
        let Body { from, to } = serde_json::from_str(body)?;
        let number = |id: &str| {
            let number = id.strip_prefix('a').and_then(|digits| digits.parse().ok());
            number.filter(|number| *number <= HOT_ACCOUNT).with_context(|| format!("{id} is none of our accounts"))
        };
        Ok(Self { from: number(from)?, to: number(to)? })
    }

    fn random(payer: Option<usize>) -> Self {
        let to = fastrand::usize(..ACCOUNTS);
        Self { from: payer.unwrap_or_else(|| (to + fastrand::usize(1..ACCOUNTS)) % ACCOUNTS), to }
    }

    fn fields(self) -> String {
        format!(r#""from":"a{}","to":"a{}","amount":1"#, self.from, self.to)
    }
}

/// Random, as most callers' keys are, which is the hard case for an index.
pub fn fresh_key() -> String {
    uuid::Uuid::from_u128(fastrand::u128(..)).to_string()
}

pub struct Singles<'a> {
    books: &'a mut Books,
    payer: Option<usize>,
    prepared: Vec<Transfer>,
}

impl<'a> Singles<'a> {
    pub fn new(books: &'a mut Books, payer: Option<usize>) -> Self {
        Self { books, payer, prepared: Vec::new() }
    }
}

impl Work for Singles<'_> {
    const STATUS: u16 = 201;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        self.prepared = (0..count).map(|_| Transfer::random(self.payer)).collect();
        let bodies = self.prepared.iter().map(|transfer| format!("{{{}}}", transfer.fields()));
        Ok(bodies.map(|body| Request::new("POST", "/v1/transfers", Some(&fresh_key()), &body)).collect())
    }

    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()> {
        self.prepared[..replies.len()].iter().for_each(|transfer| self.books.expect(*transfer));
        Ok(())
    }
}

pub struct Batches<'a> {
    books: &'a mut Books,
    size: usize,
    prepared: Vec<Transfer>,
}

impl<'a> Batches<'a> {
    pub fn new(books: &'a mut Books, size: usize) -> Self {
        Self { books, size, prepared: Vec::new() }
    }
}

impl Work for Batches<'_> {
    const STATUS: u16 = 200;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        self.prepared = (0..count * self.size).map(|_| Transfer::random(None)).collect();
        let item = |transfer: &Transfer| format!(r#"{{"idempotency_key":"{}",{}}}"#, fresh_key(), transfer.fields());
        Ok(on_all_cores(count, |index| {
            let items: Vec<_> = self.prepared[index * self.size..][..self.size].iter().map(item).collect();
            Request::new("POST", "/v1/transfers/batch", None, &format!(r#"{{"transfers":[{}]}}"#, items.join(",")))
        }))
    }

    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()> {
        self.prepared[..replies.len() * self.size].iter().for_each(|transfer| self.books.expect(*transfer));
        on_all_cores(replies.len(), |index| all_created(&replies[index], self.size)).into_iter().collect()
    }
}

/// A batch is answered 200 even if every item in it is refused.
fn all_created(reply: &[u8], size: usize) -> anyhow::Result<()> {
    #[derive(Deserialize)]
    struct Reply<'a> {
        #[serde(borrow)]
        results: Vec<Item<'a>>,
    }
    #[derive(Deserialize)]
    struct Item<'a> {
        status: u16,
        #[serde(borrow)]
        body: &'a RawValue,
    }
    let Reply { results } = serde_json::from_slice(reply)?;
    ensure!(results.len() == size, "a batch of {size} got {} results", results.len());
    if let Some(Item { status, body }) = results.iter().find(|item| item.status != 201) {
        bail!("wanted 201 for each item of a batch, got {status} {body}");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_counts_only_if_every_item_was_created() {
        let reply =
            |second: u16| format!(r#"{{"results":[{{"status":201,"body":{{}}}},{{"status":{second},"body":{{}}}}]}}"#);
        assert!(all_created(reply(201).as_bytes(), 2).is_ok());
        assert!(all_created(reply(201).as_bytes(), 3).is_err());
        assert!(all_created(reply(422).as_bytes(), 2).is_err());
    }
}
