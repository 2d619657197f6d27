//! Counts the journal's events by type and by time. Each tick counts what is new, so no request pays for it.

use std::{collections::BTreeMap, rc::Rc};

use once::{DAY_MS, Fault, Json, Node, Stop, Timestamp, Tx, outbox, params};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const MINUTE_MS: i64 = 60_000;
const EVENTS_A_COUNT: i64 = 200_000;
/// A tick that finds nothing new is written down only this often.
const HEARTBEAT_MS: i64 = 30_000;

type Counts = BTreeMap<String, i64>;

once::row! {
    pub struct Tally in "tally" {
        id: i64,
        /// The last event counted.
        sequence: i64,
        ticked_at: Timestamp,
        totals: Json<Counts>,
    }
}

once::row! {
    /// Each span has a ring of slots, so old buckets are overwritten and never pile up.
    struct Slot in "activity" {
        slot: i64,
        bucket: Json<Bucket>,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ActivityBucket")]
pub struct Bucket {
    /// Its start.
    at: Timestamp,
    /// By type.
    events: Counts,
    /// The deepest that the outbox was at a tick.
    backlog: i64,
}

once::words! {
    #[schemars(rename = "ActivitySpan")]
    pub enum Span {
        /// By the minute.
        Hour = "hour",
        /// By the half hour.
        Day = "day",
        /// By the day, in UTC.
        Month = "month",
    }
}

impl Span {
    const ALL: [Self; 3] = [Self::Hour, Self::Day, Self::Month];

    /// The width of a bucket, and how many there are.
    fn shape(self) -> (i64, i64) {
        match self {
            Self::Hour => (MINUTE_MS, 60),
            Self::Day => (30 * MINUTE_MS, 48),
            Self::Month => (DAY_MS, 30),
        }
    }

    fn slot(self, time: Timestamp) -> i64 {
        let (width_ms, count) = self.shape();
        self as i64 * 100 + time.ms() / width_ms % count
    }

    /// None if a later bucket has taken its slot.
    fn bucket(self, tx: &mut Tx, time: Timestamp) -> Result<Option<Bucket>, Fault> {
        let at = Timestamp::from_ms(time.ms() / self.shape().0 * self.shape().0);
        Ok(match tx.get::<Slot>(&self.slot(time))? {
            Some(slot) if slot.bucket.at >= at => Some(slot.bucket.0).filter(|bucket| bucket.at == at),
            _ => Some(Bucket { at, events: Counts::new(), backlog: 0 }),
        })
    }

    /// Oldest first, up to the present one.
    pub fn buckets(self, tx: &mut Tx) -> Result<Vec<Bucket>, Fault> {
        let (width_ms, count) = self.shape();
        let times: Vec<_> = (1 - count..=0).map(|step| tx.now().plus_ms(step * width_ms)).collect();
        times.iter().for_each(|time| tx.want::<Slot>(&self.slot(*time)));
        times.into_iter().filter_map(|time| self.bucket(tx, time).transpose()).collect()
    }
}

fn edit_buckets(tx: &mut Tx, time: Timestamp, edit: impl Fn(&mut Bucket)) -> Result<(), Fault> {
    for span in Span::ALL {
        if let Some(mut bucket) = span.bucket(tx, time)? {
            edit(&mut bucket);
            tx.put(Slot { slot: span.slot(time), bucket: Json(bucket) });
        }
    }
    Ok(())
}

/// The events after the tally's, read without the lock.
struct News {
    after: i64,
    through: i64,
    counts: Vec<(Timestamp, String, i64)>,
    backlog: i64,
}

impl Tally {
    fn load(tx: &mut Tx) -> Result<Self, Fault> {
        Ok(tx.get(&1i64)?.unwrap_or(Self { id: 1, sequence: 0, ticked_at: Timestamp::EPOCH, totals: Json::default() }))
    }

    /// With the events since the last tick counted in, for this transaction alone.
    pub fn current(tx: &mut Tx, backlog: i64) -> Result<Self, Fault> {
        News::read(tx, backlog)?.add(tx)
    }
}

impl News {
    fn read(tx: &mut Tx, backlog: i64) -> Result<Self, Fault> {
        let after = Tally::load(tx)?.sequence;
        let last = "SELECT sequence FROM journal WHERE sequence > ?1 ORDER BY sequence LIMIT 1 OFFSET ?2";
        let through = tx.scalar(last, params![after, EVENTS_A_COUNT])?.unwrap_or(tx.last_sequence());
        let query = format!(
            "SELECT min(at), kind, count(*) FROM journal WHERE sequence > ?1 AND sequence <= ?2 GROUP BY at / {MINUTE_MS}, kind ORDER BY 1"
        );
        let rows = tx.query(&query, params![after, through])?.into_iter();
        let counts = rows.map(|mut row| Ok((row.take("at")?, row.take("kind")?, row.take("count")?)));
        Ok(Self { after, through, counts: counts.collect::<Result<_, Fault>>()?, backlog })
    }

    fn add(&self, tx: &mut Tx) -> Result<Tally, Fault> {
        let mut tally = Tally::load(tx)?;
        // Another tick may have counted them meanwhile.
        if tally.sequence == self.after {
            tally.sequence = self.through;
            for (time, kind, count) in &self.counts {
                *tally.totals.entry(kind.clone()).or_default() += count;
                edit_buckets(tx, *time, |bucket| *bucket.events.entry(kind.clone()).or_default() += count)?;
            }
        }
        edit_buckets(tx, tx.now(), |bucket| bucket.backlog = bucket.backlog.max(self.backlog))?;
        Ok(tally)
    }
}

pub async fn note_tick(node: &Rc<Node>) -> Result<(), Stop> {
    let look = |tx: &mut Tx| {
        let backlog = outbox::depths(tx)?.iter().map(|lane| lane.depth).sum();
        let is_recent = (0..HEARTBEAT_MS).contains(&tx.now().ms_since(Tally::load(tx)?.ticked_at));
        Ok(Some(News::read(tx, backlog)?).filter(|news| news.through > news.after || backlog > 0 || !is_recent))
    };
    let Some(news) = node.read(look).await? else { return Ok(()) };
    node.commit(move |tx: &mut Tx| {
        let tally = Tally { ticked_at: tx.now(), ..news.add(tx)? };
        tx.put(tally);
        Ok(())
    })
    .await
}
