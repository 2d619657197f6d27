//! Apple's notifications, each of a new subscription and with three signatures to verify.
//!
//! The built-in load drives both sides. The peers' wrk script aborts when its file runs out, so several times the
//! notifications needed would have to be signed first, and signing is as slow as verifying.

use sandbox::{Signer, purchase};

use crate::{
    Options,
    load::{Request, Work, on_all_cores},
    peers::{
        self,
        apple::{self, AppleLibrary},
    },
    report::Row,
    shop::{APP_APPLE_ID, Shop, fresh_ids, subscription},
};

pub fn run(options: &Options) -> anyhow::Result<Vec<Row>> {
    let mut shop = Shop::open(options.stored_subscribers())?;
    let ours = shop.load().measure(options, &mut ToUs { shop: &mut shop, tokens: Vec::new() })?;
    shop.check()?;
    drop(shop);

    let peer = peers::measure(options, apple::NAME, || {
        let mut work = ToPeer { signer: Signer::new(), answered: 0 };
        let library = AppleLibrary::start(&work.signer)?;
        let figure = library.load().measure(options, &mut work)?;
        library.check(work.answered)?;
        Ok(figure.per_second)
    })?;
    Ok(vec![Row::rate("Notifications verified and stored", ours.per_second).against(apple::NAME, peer).aiming_at(2.0)])
}

fn notifications(signer: &Signer, tokens: &[String]) -> Vec<Request> {
    on_all_cores(tokens.len(), |index| {
        let mut transaction = subscription();
        transaction["appAccountToken"] = tokens[index].as_str().into();
        let renewal = purchase::renewal_info(&transaction, true);
        let mut payload = signer.notification_payload("SUBSCRIBED", Some("INITIAL_BUY"), &transaction, Some(&renewal));
        payload["data"]["appAppleId"] = APP_APPLE_ID.into();
        let body = format!(r#"{{"signedPayload":"{}"}}"#, signer.sign(&payload));
        Request::new("POST", "/v1/apple/notifications", None, &body)
    })
}

struct ToUs<'a> {
    shop: &'a mut Shop,
    /// Each is also its customer's id.
    tokens: Vec<String>,
}

impl Work for ToUs<'_> {
    const STATUS: u16 = 200;

    /// The customers sign up first, so that each notification also grants access, as it does on the peer.
    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        self.tokens = fresh_ids(count);
        let sign_up = |token| {
            Request::new(
                "PUT",
                &format!("/v1/customers/{token}"),
                None,
                &format!(r#"{{"app_account_token":"{token}"}}"#),
            )
        };
        self.shop.load().send_all(&self.tokens.iter().map(sign_up).collect::<Vec<_>>(), 200)?;
        Ok(notifications(self.shop.signer(), &self.tokens))
    }

    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()> {
        self.shop.subscribers.extend(self.tokens.drain(..replies.len()));
        Ok(())
    }
}

struct ToPeer {
    signer: Signer,
    answered: usize,
}

impl Work for ToPeer {
    const STATUS: u16 = 200;

    fn prepare(&mut self, count: usize) -> anyhow::Result<Vec<Request>> {
        Ok(notifications(&self.signer, &fresh_ids(count)))
    }

    fn answered(&mut self, replies: &[Vec<u8>]) -> anyhow::Result<()> {
        self.answered += replies.len();
        Ok(())
    }
}
