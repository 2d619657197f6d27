//! Sends one event to one endpoint.

use std::{marker::PhantomData, rc::Rc};

use once::{
    Fault, Node, Stop, Timestamp, Tx,
    destination::{Destination, Message},
    journal::{self, Entry},
    outbox::{Next, Setback, Task, Terms},
    store::to_json,
};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{
    Catalogue,
    attempts::{self, Attempt},
    cursor,
    endpoint::Endpoint,
    queue,
};

/// After this many attempts, an event that the receiver will not take lets those behind it pass.
const PATIENCE: i64 = 5;
/// While the receiver takes nothing at all, order is kept for longer: an hour, at the default back-off.
const OUTAGE_PATIENCE: i64 = 15;

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub struct Deliver<C> {
    endpoint: String,
    number: i64,
    pass: i64,
    /// Digests, since what an event is about may be a person's id. A replay joins the same ones.
    pub(crate) queues: Vec<String>,
    pub(crate) sequence: i64,
    /// The event before it was refused and has stepped aside, so waiting would no longer keep the order.
    pub(crate) follows_refusal: bool,
    /// None if the endpoint has been deleted.
    #[serde(skip)]
    parcel: Option<Parcel>,
    #[serde(skip)]
    catalogue: PhantomData<C>,
}

struct Parcel {
    destination: Destination,
    id: String,
    /// The event's type, and its JSON.
    contents: Result<(String, String), Fault>,
}

impl<C> Deliver<C> {
    pub(crate) fn new<'a>(endpoint: &Endpoint, about: impl IntoIterator<Item = &'a str>, sequence: i64) -> Self {
        let Endpoint { number, pass, .. } = *endpoint;
        let queue =
            |digest: &[u8]| format!("{number}.{:x}", u128::from_be_bytes(std::array::from_fn(|index| digest[index])));
        let (endpoint, queues) =
            (endpoint.name.clone(), about.into_iter().map(|it| queue(&Sha256::digest(it))).collect());
        Self { endpoint, number, pass, queues, sequence, follows_refusal: false, parcel: None, catalogue: PhantomData }
    }

    fn endpoint(&self, tx: &mut Tx) -> Result<Option<Endpoint>, Fault> {
        Ok(tx.get::<Endpoint>(&self.endpoint)?.filter(|endpoint| endpoint.number == self.number))
    }
}

impl<C: Catalogue> Task for Deliver<C> {
    const KIND: &'static str = "webhook";
    const MAX_IN_FLIGHT: i64 = 100;
    /// Each endpoint has its own.
    const MAX_ATTEMPTS: i64 = i64::MAX;
    type Outcome = Option<Attempt>;

    fn name(&self) -> String {
        format!("{}.{}.{}", self.number, self.pass, self.sequence)
    }

    fn destination(&self) -> Option<&str> {
        Some(&self.endpoint)
    }

    fn terms(tx: &mut Tx, name: &str) -> Result<Option<Terms>, Fault> {
        Ok(tx.get::<Endpoint>(&name.to_owned())?.map(|endpoint| endpoint.destination.terms()))
    }

    fn watch(_: &Node, tx: &mut Tx) -> Result<Option<Timestamp>, Stop> {
        cursor::watch::<C>(tx)
    }

    fn feed(tx: &mut Tx) -> Result<(), Stop> {
        cursor::feed::<C>(tx)
    }

    fn prefetch(&self, tx: &mut Tx) {
        tx.want::<Endpoint>(&self.endpoint);
        queue::prefetch(tx, self);
        if self.parcel.is_none()
            && let Some(entry) = tx.peek::<Entry>(&self.sequence)
        {
            journal::prefetch(tx, &[entry], C::PRESENTERS);
        }
    }

    fn prepare(&mut self, tx: &mut Tx) -> Result<(), Stop> {
        self.parcel = self.endpoint(tx)?.map(|endpoint| {
            let event = tx.require(&self.sequence).and_then(|entry| journal::present(tx, entry, C::PRESENTERS));
            let contents = event.map(|event| (event.kind.clone(), to_json(&event)));
            Parcel { destination: endpoint.destination.0, id: journal::event_id(tx, self.sequence), contents }
        });
        Ok(())
    }

    async fn call(&self, node: &Rc<Node>, attempt: i64) -> Result<Option<Attempt>, Setback> {
        let Some(Parcel { destination, id, contents }) = &self.parcel else { return Ok(None) };
        let at = node.now();
        let (kind, answer) = match contents {
            Ok((kind, body)) => {
                let message =
                    Message { method: http::Method::POST, target: "", id, headers: &[], body, reply_bytes: 0 };
                (kind.clone(), destination.send(node, message).await.map_err(|unknown| unknown.0))
            }
            Err(fault) => (String::new(), Err(fault.to_string())),
        };
        let status = answer.as_ref().ok().map(|response| response.status());
        let error = match answer {
            Ok(response) if response.status().is_success() => None,
            Ok(response) => Some(format!("it answered {}", response.status().as_u16())),
            Err(cause) => Some(cause),
        };
        let (event_id, sequence, ms, status) =
            (id.clone(), self.sequence, node.now().ms_since(at), status.map(|it| it.as_u16()));
        Ok(Some(Attempt { at, event_id, sequence, kind, attempt, ms, status, error }))
    }

    fn settle(&self, attempt: &Option<Attempt>, tx: &mut Tx) -> Result<Next, Stop> {
        let Some((attempt, mut endpoint)) = attempt.as_ref().zip(self.endpoint(tx)?) else {
            // The endpoint is gone. It may have left more dead letters than one commit could clear.
            tx.revive::<Self>(&format!("{}.", self.number), Self::MAX_IN_FLIGHT)?;
            return Ok(queue::leave(tx, self, false).map(|_| Next::Done)?);
        };
        let next = match attempt.error.as_ref().map(|cause| format!("{}: {cause}", attempt.event_id)) {
            None => Next::Done,
            Some(cause) if attempt.attempt >= endpoint.max_attempts || attempt.kind.is_empty() => {
                Next::Failed(Setback::Park(cause))
            }
            Some(cause) => Next::Failed(Setback::Retry(cause)),
        };
        let is_outage =
            matches!(attempt.status, None | Some(408 | 429 | 502..=504)) && !attempts::last_succeeded(tx, &endpoint)?;
        let patience = match (is_outage, self.follows_refusal) {
            (true, _) => OUTAGE_PATIENCE,
            (false, true) => 1,
            (false, false) => PATIENCE,
        };
        if !matches!(next, Next::Failed(Setback::Retry(_))) || attempt.attempt >= patience {
            endpoint.queued -= queue::leave(tx, self, attempt.error.is_some() && !is_outage)?;
        }
        attempts::record(tx, &mut endpoint, attempt);
        tx.put(endpoint);
        Ok(next)
    }
}
