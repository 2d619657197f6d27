//! Checks Apple's signatures. A certificate chain costs milliseconds to check and instances are short-lived, so
//! chains that have passed are kept in the database.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use appstore::{Chain, Chains, Notification, Rejection, Renewal, Signed, Transaction};
use once::{Node, Problem, Stop, Tx};

use crate::settings::Apple;

/// Anyone can post to the webhook. Only chains that fail are counted, since many instances may meet Apple's at once.
const BAD_CHAINS_A_SECOND: i64 = 20;

once::row! {
    struct TrustedChain in "apple_chains" {
        fingerprint: String,
        leaf_key: String,
        not_before_ms: i64,
        not_after_ms: i64,
    }
}

#[derive(Default)]
struct ChainCache {
    known: RefCell<BTreeMap<String, TrustedChain>>,
    unsaved: RefCell<Vec<TrustedChain>>,
}

struct StoredChains<'a> {
    node: &'a Node,
    cache: Rc<ChainCache>,
    rate_limited: bool,
    /// An unknown chain has been let through, and has not passed.
    on_trial: bool,
}

impl<'a> StoredChains<'a> {
    fn new(node: &'a Node, rate_limited: bool) -> Self {
        Self { node, cache: node.state(), rate_limited, on_trial: false }
    }
}

/// Adds to this second's count, and returns it.
fn count_bad_chains(node: &Node, more: i64) -> i64 {
    node.count_in_window("bad-chains", more, 1_000)
}

impl Chains for StoredChains<'_> {
    fn recall(&mut self, fingerprint: &str) -> Option<Chain> {
        let mut known = self.cache.known.borrow_mut();
        if !known.contains_key(fingerprint) {
            let stored = self.node.try_read(|tx| Ok(tx.get::<TrustedChain>(&fingerprint.to_owned())?)).ok()??;
            known.insert(fingerprint.into(), stored);
        }
        let TrustedChain { fingerprint, leaf_key, not_before_ms, not_after_ms } = known[fingerprint].clone();
        Some(Chain { fingerprint, leaf_key, not_before_ms, not_after_ms })
    }

    fn admit_unknown(&mut self) -> bool {
        if !self.rate_limited {
            return true;
        }
        self.on_trial = count_bad_chains(self.node, 0) < BAD_CHAINS_A_SECOND;
        self.on_trial
    }

    fn learn(&mut self, Chain { fingerprint, leaf_key, not_before_ms, not_after_ms }: Chain) {
        self.on_trial = false;
        let chain = TrustedChain { fingerprint, leaf_key, not_before_ms, not_after_ms };
        self.cache.known.borrow_mut().insert(chain.fingerprint.clone(), chain.clone());
        self.cache.unsaved.borrow_mut().push(chain);
    }
}

pub async fn transaction(node: &Rc<Node>, jws: &str) -> Result<Signed<Transaction>, Stop> {
    let mut chains = StoredChains::new(node, false);
    let verified = node.configured::<Apple>()?.verifier.transaction(jws.trim(), node.now().ms(), &mut chains);
    accept(node, verified).await
}

pub async fn renewal(node: &Rc<Node>, jws: &str) -> Result<Signed<Renewal>, Stop> {
    let mut chains = StoredChains::new(node, false);
    let verified = node.configured::<Apple>()?.verifier.renewal(jws, node.now().ms(), &mut chains);
    accept(node, verified).await
}

/// `from_anyone` if it came through the open webhook.
pub async fn notification(node: &Rc<Node>, jws: &str, from_anyone: bool) -> Result<Notification, Stop> {
    let mut chains = StoredChains::new(node, from_anyone);
    let verified = node.configured::<Apple>()?.verifier.notification(jws.trim(), node.now().ms(), &mut chains);
    if chains.on_trial {
        count_bad_chains(node, 1);
    }
    accept(node, verified).await
}

async fn accept<T>(node: &Rc<Node>, verified: Result<T, Rejection>) -> Result<T, Stop> {
    let payload = verified.map_err(|rejection| match rejection {
        Rejection::Malformed(cause) | Rejection::InvalidSignature(cause) | Rejection::NotSignedByApple(cause) => {
            Problem::new(422, "invalid_signature", cause)
        }
        Rejection::WrongApp(cause) => Problem::new(422, "wrong_app", cause),
        Rejection::TooManyNewChains => {
            Problem::new(429, "too_many_new_chains", "Too many unknown certificate chains are arriving. Try again.")
        }
    })?;
    let unsaved = node.state::<ChainCache>().unsaved.take();
    if !unsaved.is_empty() {
        node.commit(move |tx: &mut Tx| {
            unsaved.iter().for_each(|chain| tx.put(chain.clone()));
            Ok(())
        })
        .await?;
    }
    Ok(payload)
}
