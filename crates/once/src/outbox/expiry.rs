//! The one task that serves all of a subject's deadlines, so that what ends in time costs no timer.

use std::rc::Rc;

use serde::{Serialize, de::DeserializeOwned};

use super::{Next, Setback, Task};
use crate::{Node, Stop, Tx, params};

/// Whoever sets a deadline passes it to [`Tx::schedule_again`].
pub trait Expiry: Serialize + DeserializeOwned + 'static {
    const KIND: &'static str;
    /// A query for the first deadline after `?1`.
    const NEXT_DEADLINE: &'static str;

    /// Ends what is past its deadline, or some of it. Returns whether more may be due.
    fn end_due(tx: &mut Tx) -> Result<bool, Stop>;
}

impl<E: Expiry> Task for E {
    const KIND: &'static str = <E as Expiry>::KIND;
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    const TRACED: bool = false;
    type Outcome = ();

    fn name(&self) -> String {
        "all".into()
    }

    async fn call(&self, _: &Rc<Node>, _: i64) -> Result<(), Setback> {
        Ok(())
    }

    fn settle(&self, (): &(), tx: &mut Tx) -> Result<Next, Stop> {
        if E::end_due(tx)? {
            return Ok(Next::Again(tx.now()));
        }
        Ok(tx.scalar(E::NEXT_DEADLINE, params![tx.now()])?.map_or(Next::Done, Next::Again))
    }
}
