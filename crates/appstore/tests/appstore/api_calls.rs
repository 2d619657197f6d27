//! The server API against the stand-in, called directly so that the tests choose the time.

use appstore::{
    Rejection,
    api::{Answer, Credentials, Failure, Query},
};
use sandbox::{ApiReply, ApiRequest, BUNDLE_ID, Behaviour, Flaw, ServerApi, now_ms, purchase};
use serde_json::{Value, json};

use crate::support::*;

const DAY_MS: i64 = 86_400_000;

struct Client {
    apple: ServerApi,
    behaviour: Behaviour,
    sandbox: bool,
    now_ms: i64,
}

impl Client {
    fn new() -> Self {
        let apple = ServerApi::new(APPLE.clone());
        Self { apple, behaviour: Behaviour::default(), sandbox: false, now_ms: now_ms() + DAY_MS }
    }

    fn key(&self) -> [String; 3] {
        let settings = self.apple.key_settings();
        [0, 1, 2].map(|index| settings[index].1.clone())
    }

    fn token(&self) -> String {
        let [issuer, id, p8] = self.key();
        Credentials::new(&issuer, &id, &p8).unwrap().token(BUNDLE_ID, self.now_ms)
    }

    fn send(&mut self, query: &Query, token: &str) -> ApiReply {
        let (path, body, header) = (query.path(), query.body(), format!("Bearer {token}"));
        let (sandbox, method) = (self.sandbox, query.method());
        let request = ApiRequest { sandbox, method, path: &path, authorization: Some(&header), body: &body };
        self.apple.reply(&request, &self.behaviour, self.now_ms)
    }

    fn ask(&mut self, query: &Query) -> Result<Answer, Failure> {
        let reply = self.send(query, &self.token());
        query.read(reply.status, reply.retry_after.as_deref(), &reply.body, self.now_ms)
    }

    fn buy(&mut self, account: &str) -> Value {
        let transaction = purchase::consumable("coins", 1);
        self.apple.record(account, &transaction, None);
        transaction
    }
}

fn id(transaction: &Value) -> String {
    transaction["transactionId"].as_str().unwrap().into()
}

fn history(transaction: &Value, revision: Option<String>) -> Query {
    Query::History { transaction_id: id(transaction), revision }
}

fn verified_ids(answer: &Answer) -> Vec<String> {
    let mut memory = Memory::default();
    answer.transactions.iter().map(|jws| submit(jws, &mut memory).unwrap().fields.unwrap().id).collect()
}

#[test]
fn a_key_is_read_however_it_was_pasted_and_is_never_quoted() {
    let client = Client::new();
    let [issuer, id, p8] = client.key();
    let bare: String = p8.lines().filter(|line| !line.starts_with('-')).collect();
    let joined = ["\n", "\r\n", "\\n", "\\r\\n", "\\\\n", " ", ""].map(|gap| p8.replace('\n', gap));
    for text in joined.into_iter().chain([bare.clone(), format!("{p8:?}")]) {
        assert_eq!(Credentials::new(&issuer, &id, &text).unwrap().token(BUNDLE_ID, client.now_ms), client.token());
    }
    for text in ["", &bare[..100], &format!("{bare}!")] {
        assert!(!Credentials::new(&issuer, &id, text).unwrap_err().contains(&bare[..8]));
    }
    assert!(Credentials::new(" ", &id, &p8).is_err());
}

#[test]
fn a_token_must_be_right_in_every_part() {
    let mut client = Client::new();
    let query = history(&client.buy("ada"), None);
    let ([issuer, id, p8], [.., other_p8], now_ms) = (client.key(), Client::new().key(), client.now_ms);
    let cases = [
        (issuer.as_str(), id.as_str(), &p8, BUNDLE_ID, now_ms - 19 * 60_000, 200),
        (&issuer, &id, &p8, BUNDLE_ID, now_ms - 20 * 60_000, 401),
        (&issuer, &id, &p8, BUNDLE_ID, now_ms + DAY_MS, 401),
        (&issuer, &id, &p8, "com.example.other", now_ms, 401),
        (&issuer, &id, &other_p8, BUNDLE_ID, now_ms, 401),
        (&issuer, "other", &p8, BUNDLE_ID, now_ms, 401),
        ("other", &id, &p8, BUNDLE_ID, now_ms, 401),
    ];
    for (issuer, id, p8, bundle_id, at_ms, status) in cases {
        let reply = client.send(&query, &Credentials::new(issuer, id, p8).unwrap().token(bundle_id, at_ms));
        assert_eq!((reply.status, reply.body.is_empty()), (status, status == 401));
    }
}

#[test]
fn history_pages_through_one_account_and_then_follows_its_changes() {
    let mut client = Client::new();
    let bought: Vec<_> = (0..25).map(|_| client.buy("ada")).collect();
    let other = client.buy("bob");
    let first = client.ask(&history(&bought[7], None)).unwrap();
    let last = client.ask(&history(&bought[7], first.cursor.clone())).unwrap();
    assert_eq!((first.transactions.len(), first.has_more, last.has_more), (20, true, false));
    assert_eq!([verified_ids(&first), verified_ids(&last)].concat(), bought.iter().map(id).collect::<Vec<_>>());

    let quiet = client.ask(&history(&bought[0], last.cursor)).unwrap();
    assert!(quiet.transactions.is_empty());
    client.apple.record("ada", &purchase::refund(&bought[3]), None);
    assert_eq!(verified_ids(&client.ask(&history(&bought[0], quiet.cursor)).unwrap()), [id(&bought[3])]);

    assert_eq!(client.ask(&history(&other, first.cursor)), Err(Failure::StaleCursor));
    client.sandbox = true;
    assert_eq!(client.ask(&history(&other, None)), Err(Failure::NotFound));
}

#[test]
fn statuses_and_orders_are_freshly_signed() {
    let mut client = Client::new();
    let first = purchase::subscription("pro");
    let second = purchase::renewal(&first);
    client.apple.record("ada", &second, Some(&purchase::renewal_info(&second, true)));
    client.apple.record("ada", &purchase::refund(&first), None);
    let answer = client.ask(&Query::Statuses { transaction_id: id(&first) }).unwrap();
    assert_eq!(verified_ids(&answer), [id(&second)]);
    let renewal = trusting(&APPLE, false).renewal(&answer.renewals[0], 0, &mut Memory::default());
    assert_eq!(renewal.unwrap().fields.unwrap().signed_ms, client.now_ms);

    client.apple.order("M 1/2", &[&id(&first)]);
    assert_eq!(verified_ids(&client.ask(&Query::Order { order_id: "M 1/2".into() }).unwrap()), [id(&first)]);
    assert_eq!(client.ask(&Query::Order { order_id: "M".into() }), Err(Failure::NotFound));
}

#[test]
fn lone_renewal_info_must_be_genuine_and_not_a_transaction() {
    let verify = |jws: String| trusting(&APPLE, false).renewal(&jws, 0, &mut Memory::default());
    let transaction = purchase::subscription("pro");
    let info = purchase::renewal_info(&transaction, true);
    assert_refused(verify(APPLE.with_flaw(Flaw::ForgedSignature).sign(&info)), Rejection::InvalidSignature, "forged");
    assert_refused(verify(APPLE.sign(&transaction)), Rejection::Malformed, "a transaction");
    let local = edited(info, json!({ "environment": "Xcode" }));
    assert_refused(verify(APPLE.sign(&local)), Rejection::NotSignedByApple, "Xcode");
}

#[test]
fn notification_history_honours_its_dates() {
    let mut client = Client::new();
    let (transaction, now_ms) = (client.buy("ada"), client.now_ms);
    let mut log =
        |day| client.apple.log_notification("ONE_TIME_CHARGE", None, &transaction, None, now_ms - day * DAY_MS);
    let logged: Vec<_> = (0..30).map(|day| log(day)["signedPayload"].as_str().unwrap().to_owned()).collect();
    let since = |days: i64, page_token| Query::Notifications {
        start_ms: now_ms - days * DAY_MS,
        end_ms: now_ms - 1,
        page_token,
    };
    let first = client.ask(&since(25, None)).unwrap();
    let last = client.ask(&since(25, first.cursor.clone())).unwrap();
    assert_eq!((first.has_more, last.has_more), (true, false));
    assert_eq!([first.notifications, last.notifications].concat(), logged[1..=25]);
    assert_eq!(client.ask(&since(26, first.cursor)), Err(Failure::StaleCursor));

    client.behaviour.forged_transaction = Some(id(&transaction));
    let forged = &client.ask(&since(1, None)).unwrap().notifications[0];
    let verdict = trusting(&APPLE, false).notification(forged, now_ms, &mut Memory::default());
    assert_refused(verdict, Rejection::InvalidSignature, "forged");
    for (sandbox, days) in [(false, 180), (true, 30)] {
        client.sandbox = sandbox;
        assert_eq!(client.ask(&since(days, None)).unwrap().notifications.is_empty(), sandbox);
        assert!(matches!(client.ask(&since(days + 1, None)), Err(Failure::Refused(why)) if why.contains("4000012")));
    }
}

#[test]
fn each_misbehaviour_is_told_apart() {
    let outcomes = |change: fn(&mut Behaviour, &Value)| {
        let mut client = Client::new();
        let transaction = client.buy("ada");
        change(&mut client.behaviour, &transaction);
        [(); 2].map(|()| client.ask(&history(&transaction, None)))
    };
    assert!(matches!(outcomes(|it, _| it.api_rate_limit_every = 2), [Ok(_), Err(Failure::RateLimited { .. })]));
    assert!(matches!(outcomes(|it, _| it.api_fail_every = 2), [Ok(_), Err(Failure::Retry(_))]));
    assert!(matches!(outcomes(|it, _| it.down = true), [Err(Failure::Retry(_)), _]));
    assert!(matches!(outcomes(|it, _| it.unreleased = true), [Err(Failure::Unauthorized), _]));
    assert!(matches!(outcomes(|it, _| it.garbled_account = Some("ada".into())), [Err(Failure::Unreadable(_)), _]));
    let [forged, _] = outcomes(|it, transaction| it.forged_transaction = Some(id(transaction)));
    let verdict = submit(&forged.unwrap().transactions[0], &mut Memory::default());
    assert_refused(verdict, Rejection::InvalidSignature, "forged");
}
