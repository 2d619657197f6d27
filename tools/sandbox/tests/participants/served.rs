use std::{
    io::{Read, Write},
    net::TcpStream,
    thread,
};

use harness::{at_once, eventually};
use http::Request;
use sandbox::participants::{Fault, Misbehaviour, Payments, REDIRECT_PATH, Served};
use serde_json::json;

use crate::caller::{call, payment, secret, send, status};

fn serve() -> (Payments, Served) {
    let payments = Payments::new();
    payments.open_account("ann", 1_000);
    let served = payments.serve().unwrap();
    (payments, served)
}

fn charge(served: &Served, gid: &str) -> Option<u16> {
    status(served.url(), call("charge", gid, &payment(1)))
}

fn wait_for(what: &str, condition: impl Fn() -> bool) {
    eventually(what, || condition().then_some(())).unwrap();
}

#[test]
fn each_fault_has_its_answer_its_effect_and_its_sequel() {
    for (fault, first, balance, second, final_balance) in [
        (Fault::Refuse, Some(409), 1_000, 409, 1_000),
        (Fault::Status(425), Some(425), 1_000, 200, 999),
        (Fault::Redirect, Some(307), 1_000, 200, 999),
        (Fault::DropReply, None, 999, 200, 999),
        (Fault::ActLate { delay_ms: 1 }, Some(200), 999, 200, 999),
        (Fault::AnswerLate { delay_ms: 1 }, Some(200), 999, 200, 999),
    ] {
        let (payments, served) = serve();
        served.misbehave(Misbehaviour::next(1, fault).on("action"));
        assert_eq!(status(served.url(), call("check", "other", &payment(1))), Some(200));
        assert_eq!((charge(&served, "g"), payments.funds("ann").balance), (first, balance), "{fault:?}");
        assert_eq!((charge(&served, "g"), payments.funds("ann").balance), (Some(second), final_balance), "{fault:?}");
    }
}

#[test]
fn replies_can_be_huge_endless_or_point_elsewhere() {
    let (_, served) = serve();
    for fault in [Fault::HugeReply { bytes: 100_000 }, Fault::EndlessReply, Fault::Redirect] {
        served.misbehave(Misbehaviour::next(1, fault));
    }
    let reply = || send(served.url(), call("check", "g", &payment(1))).unwrap();
    let length = || reply().into_body().into_reader().take(1_000_000).read_to_end(&mut Vec::new()).unwrap();
    assert_eq!([length(), length()], ["{}".len() + 100_000, 1_000_000]);
    assert_eq!(reply().headers()["location"], REDIRECT_PATH);
}

#[test]
fn hundreds_of_hanging_calls_block_no_other() {
    let (payments, served) = serve();
    served.misbehave(Misbehaviour::next(300, Fault::Hang));
    thread::scope(|scope| {
        let hanging = scope.spawn(|| at_once(300, |index| charge(&served, &index.to_string())));
        wait_for("all to arrive", || payments.calls().len() == 300);
        assert_eq!(charge(&served, "healthy"), Some(200));
        served.behave();
        assert_eq!(hanging.join().unwrap(), [None; 300]);
    });
    assert_eq!(payments.funds("ann").balance, 999);
}

#[test]
fn a_late_call_acts_after_its_caller_has_hung_up() {
    let (payments, served) = serve();
    served.misbehave(Misbehaviour::next(1, Fault::ActLate { delay_ms: u64::MAX }));
    let (head, body) = call("charge", "g", &payment(1)).into_parts();
    let mut connection = TcpStream::connect(served.url().trim_start_matches("http://")).unwrap();
    write!(connection, "POST {} HTTP/1.1\r\ncontent-length: {}\r\n\r\n", head.uri, body.len()).unwrap();
    connection.write_all(&body).unwrap();
    wait_for("the call", || payments.calls().len() == 1);
    drop(connection);
    assert_eq!(status(served.url(), call("check", "other", &payment(1_000))), Some(200));
    served.behave();
    wait_for("the late charge", || payments.funds("ann").balance == 999);
}

#[test]
fn a_seed_picks_the_same_share_of_calls_each_time() {
    let struck = |seed| {
        let (_, served) = serve();
        served.misbehave(Misbehaviour::sometimes(1.0 / 3.0, seed, Fault::Status(503)));
        (0..150).filter(|index| charge(&served, &index.to_string()) == Some(503)).collect::<Vec<_>>()
    };
    let first = struck(1);
    assert!((30..70).contains(&first.len()), "{first:?}");
    assert_eq!(first, struck(1));
    assert_ne!(first, struck(2));
}

#[test]
fn the_script_and_the_secret_can_be_set_over_http() {
    let (_, served) = serve();
    let put = |path: &str, body: String| status(served.url(), Request::put(path).body(body.into()).unwrap());
    assert_eq!(put("/behaviour", json!([{"fault": "sulk"}]).to_string()), Some(400));
    assert_eq!(put("/behaviour", json!([{"fault": "drop_reply", "op": "action", "times": 1}]).to_string()), Some(200));
    assert_eq!([charge(&served, "g"), charge(&served, "g")], [None, Some(200)]);
    assert_eq!([put("/secret", "key".into()), put("/secret", secret("key"))], [Some(400), Some(200)]);
    assert_eq!(charge(&served, "g"), Some(401));
}
