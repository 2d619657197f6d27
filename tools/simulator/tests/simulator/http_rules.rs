//! What every route shares: keys, paths, bodies, errors, traces and the log.

use futures::future::join_all;
use once::{
    Reason, Tx,
    web::{self, Access, Call, Reply, Route, Share},
};
use serde_json::{Value, json};

use crate::{
    each,
    rig::{Rig, body, request, rig},
};

const ROUTES: &[Route] = &[
    Route::post("/open", Access::Open, |call| Box::pin(emit(call)), |_| {}),
    Route::post("/device", Access::Device, |call| Box::pin(emit(call)), |_| {}),
    Route::post("/app", Access::App, |call| Box::pin(emit(call)), |_| {}),
    Route::put("/app", Access::App, |call| Box::pin(emit(call)), |_| {}),
    Route::post("/admin", Access::Admin, |call| Box::pin(emit(call)), |_| {}),
    Route::get("/names/{name}", Access::Participant, |call| Box::pin(echo(call)), |_| {}),
];

async fn emit(call: Call) -> Result<Reply, once::Stop> {
    call.commit(|tx: &mut Tx| Ok(Reply::json(201, &tx.emit("test.done", &())))).await
}

/// It takes 7 ms.
async fn echo(call: Call) -> Result<Reply, once::Stop> {
    call.node.host.sleep(7).await;
    Ok(Reply::json(200, &[call.segment("name"), call.bearer()?]))
}

async fn send(rig: &Rig, line: &str, headers: &[(&str, &str)]) -> once::ports::Response {
    rig.serve(&[ROUTES], request(line, headers, "")).await
}

#[test]
fn each_key_opens_its_own_routes_and_those_below() {
    rig(async |rig| {
        rig.set("api_key", "old, app");
        rig.set("public_key", "public");
        for (header, statuses) in [
            ("Bearer admin", [201, 201, 201, 201]),
            ("bearer app", [201, 201, 201, 403]),
            ("Bearer old", [201, 201, 201, 403]),
            ("Bearer public", [201, 201, 403, 403]),
            ("Bearer other", [201, 401, 401, 401]),
            ("Basic admin", [201, 401, 401, 401]),
        ] {
            for (path, status) in ["open", "device", "app", "admin"].into_iter().zip(statuses) {
                let response = send(rig, &format!("POST /{path}"), &[("authorization", header)]).await;
                assert_eq!(response.status(), status, "{header} at {path}");
                assert_eq!(response.headers().contains_key("www-authenticate"), status == 401);
            }
        }
        for (line, needed) in [("POST /app", "`api_key`"), ("POST /admin", "`admin_key`")] {
            let problem = body(&send(rig, line, &[("authorization", "Bearer public")]).await);
            assert!(problem["detail"].as_str().unwrap().contains(needed), "{problem}");
        }
    });
}

#[test]
fn a_key_that_is_listed_twice_still_opens() {
    rig(async |rig| {
        rig.set("admin_key", "admin,admin");
        assert_eq!(send(rig, "POST /admin", &[]).await.status(), 201);
    });
}

#[test]
fn a_missing_or_unsafe_key_setting_is_named_and_opens_nothing() {
    for (setting, value, code) in [
        ("api_key", " ", "setting_missing"),
        ("admin_key", ",", "setting_missing"),
        ("api_key", "two words", "setting_malformed"),
        ("public_key", "app", "setting_malformed"),
        ("public_key", "admin", "setting_malformed"),
    ] {
        rig(async |rig| {
            rig.set(setting, value);
            let response = send(rig, "POST /app", &[]).await;
            let (problem, headers) = (body(&response), response.headers());
            assert!(problem["code"] == code && problem["detail"].as_str().unwrap().contains(setting), "{problem}");
            assert_eq!([&headers["retry-after"], &headers["content-type"]], ["1", "application/problem+json"]);
            let line = &rig.logged("request")[0];
            assert_eq!([&line["level"], &line["cause"]], [&json!("error"), &problem["detail"]]);
        });
    }
}

#[test]
fn a_path_must_match_whole_and_its_method_too() {
    rig(async |rig| {
        let found = send(rig, "GET /names/a%2Fb", &[]).await;
        assert_eq!(body(&found), json!(["a/b", "admin"]));
        assert_eq!(found.headers()["content-type"], "application/json");
        let wrong = [("GET /names/", 404), ("GET /names", 404), ("GET /names/a/b", 404), ("POST /names/a", 405)];
        for (line, status) in
            wrong.into_iter().chain([("HEAD /names/a", 200), ("GET /names/%00", 400), ("GET /names/%ff", 400)])
        {
            let response = send(rig, line, &[]).await;
            assert_eq!(response.status(), status, "{line}");
            assert_eq!(response.headers()["content-type"] == "application/problem+json", status >= 400, "{line}");
        }
        assert_eq!(send(rig, "GET /app", &[]).await.headers()["allow"], "POST, PUT");
    });
}

#[test]
fn a_body_is_read_only_if_it_is_wanted_and_its_declared_length_is_within_the_limit() {
    rig(async |rig| {
        for (line, length, status) in
            [("POST /app", "262144", 408), ("POST /app", "262145", 413), ("GET /names/a", "1", 200)]
        {
            let (parts, _) = request(line, &[("content-length", length)], "").into_parts();
            let response = web::serve(&rig.node, &[ROUTES], parts, async |_| Err(web::BodyError::TooSlow)).await;
            assert_eq!(response.status(), status, "{line} of {length}");
        }
    });
}

#[test]
fn a_body_that_is_not_the_json_wanted_is_told_how() {
    rig(async |rig| {
        for (json, words) in [
            ("[]", "must be a JSON object"),
            ("{", "cut off"),
            ("{,}", "not valid JSON"),
            (r#"{"x":1}"#, "malformed: x"),
        ] {
            let problem = body(&rig.send(request("POST /v1/accounts/a/freeze", &[], json)).await);
            assert!(problem["detail"].as_str().unwrap().contains(words), "{problem}");
        }
    });
}

#[test]
fn an_idempotency_key_counts_only_on_a_post_from_the_backend() {
    rig(async |rig| {
        rig.set("public_key", "public");
        for (line, bearer, replays) in [
            ("POST /open", "Bearer admin", false),
            ("POST /device", "Bearer public", false),
            ("PUT /app", "Bearer app", false),
            ("POST /app", "Bearer app", true),
        ] {
            let first = send(rig, line, &[("authorization", bearer), ("idempotency-key", "k")]).await;
            let second = send(rig, line, &[("authorization", bearer), ("idempotency-key", "\"k\"")]).await;
            assert_eq!((first.status().as_u16(), first.body() == second.body()), (201, replays), "{line}");
        }
    });
}

#[test]
fn an_idempotency_key_is_one_text_of_up_to_255_characters() {
    rig(async |rig| {
        let (longest, too_long) = ("k".repeat(255), "k".repeat(256));
        for (keys, status) in [
            (&[&*longest][..], 201),
            (&["a", "a"], 201),
            (&["a", "b"], 400),
            (&[&too_long], 400),
            (&[""], 400),
            (&["a\tb"], 400),
        ] {
            let headers: Vec<_> = keys.iter().map(|key| ("idempotency-key", *key)).collect();
            assert_eq!(send(rig, "POST /app", &headers).await.status(), status, "{keys:?}");
        }
    });
}

#[test]
fn an_instance_works_on_512_requests_at_once_and_turns_away_the_next() {
    rig(async |rig| {
        let responses = join_all((0..514).map(|_| send(rig, "GET /names/a", &[]))).await;
        assert_eq!(responses.iter().filter(|response| response.status() == 503).count(), 2);
        assert_eq!(send(rig, "GET /names/a", &[]).await.status(), 200);
    });
}

#[test]
fn a_share_is_refused_only_while_the_others_are_over_the_limit() {
    rig(async |rig| {
        let share = || Share::new(&rig.node, "bytes", 100);
        for (amount, admits_another) in [(80, true), (100, true), (120, false), (1_000, false)] {
            let mut first = share();
            assert_eq!(first.hold(amount), Ok(()));
            assert_eq!(share().hold(50).is_ok(), admits_another, "{amount}");
        }
        assert!(rig.host.tokens.0.borrow().values().all(|count| *count == 0));
    });
}

#[test]
fn a_share_that_is_held_on_is_never_refused_later_and_outlives_its_counter() {
    rig(async |rig| {
        let share = || Share::new(&rig.node, "bytes", 100);
        let (mut first, mut second) = (share(), share());
        assert_eq!([first.hold(50), second.hold(101)], [Ok(()), Ok(())]);
        rig.sleep(61_000).await;
        assert_eq!([second.hold(101), first.hold(50)], [Ok(()), Ok(())]);
        assert!(share().hold(1).is_err());
    });
}

#[test]
fn a_sound_traceparent_is_kept_and_any_other_is_replaced() {
    const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
    const SPAN: &str = "00f067aa0ba902b7";
    rig(async |rig| {
        let (zeros, upper) = ("0".repeat(32), TRACE.to_uppercase());
        for (parts, is_kept) in [
            (["00", TRACE, SPAN, "01"], true),
            (["01", TRACE, SPAN, "01"], false),
            (["00", &zeros, SPAN, "01"], false),
            (["00", &upper, SPAN, "01"], false),
            (["00", TRACE, &SPAN[1..], "01"], false),
            (["00", TRACE, SPAN, "0x"], false),
        ] {
            let response = send(rig, "GET /names/a", &[("traceparent", &parts.join("-"))]).await;
            let id = &response.headers()["x-request-id"];
            assert_eq!((id.len(), id == parts[1]), (32, is_kept), "{parts:?}");
        }
    });
}

#[test]
fn a_request_id_of_up_to_128_characters_is_answered_logged_and_passed_on() {
    rig(async |rig| {
        for (length, is_kept) in [(128, true), (129, false)] {
            let id = "r".repeat(length);
            let response = send(rig, "POST /app", &[("x-request-id", &id)]).await;
            assert_eq!(response.headers()["x-request-id"] == id, is_kept);
        }
        let (id, line) = ("r".repeat(128), rig.logged("request").remove(0));
        assert_eq!([&line["request_id"], &line["level"], &line["route"]], [&id, "info", "/app"]);

        let trace = rig.read(|tx| once::journal::after(tx, 0, 1)).await.remove(0).trace;
        let unanswered = rig.node.traced(trace).call(request("GET http://away.invalid", &[], "")).await;
        assert_eq!(unanswered.unwrap_err().0, "no answer within 12000 ms");
        let headers = rig.host.sent.take().remove(0).into_parts().0.headers;
        let parent: Vec<_> = headers["traceparent"].to_str().unwrap().split('-').collect();
        assert_eq!((parent.len(), &line["trace_id"]), (4, &json!(parent[1])));
        assert_eq!(headers["x-request-id"], id);
    });
}

#[test]
fn requests_are_counted_by_route_and_timed() {
    rig(async |rig| {
        for line in ["GET /names/a", "GET /names/b", "GET /none"] {
            send(rig, line, &[]).await;
        }
        let counts = rig.counts().await;
        let requests: Vec<_> = counts.counter("onceward_requests_total").collect();
        let (unknown, known) =
            (r#"{method="",route="",status="404"}"#, r#"{method="GET",route="/names/{name}",status="200"}"#);
        assert_eq!(requests, [(unknown, 1), (known, 2)]);
        assert!(counts.histogram("onceward_request_duration_seconds").contains(&("_sum".into(), 0.014)));
        assert_eq!(each(&json!(rig.logged("request")), "cause"), json!(vec![Value::Null; 3]));
    });
}

#[test]
fn a_histograms_bucket_counts_all_up_to_and_at_its_bound() {
    rig(async |rig| {
        rig.commit(|tx| {
            [-1, 5, 6, 700_000].into_iter().for_each(|ms| tx.observe("waits", ms));
            Ok(())
        })
        .await;
        let series = rig.counts().await.histogram("waits");
        assert_eq!(
            series.iter().map(|(_, value)| *value).collect::<Vec<_>>(),
            [1., 2., 3., 3., 3., 3., 3., 3., 3., 4., 700.011, 4.]
        );
        assert_eq!([&series[1].0, &series[9].0], [r#"_bucket{le="0.005"}"#, r#"_bucket{le="+Inf"}"#]);
    });
}

#[test]
fn a_reason_has_one_to_a_thousand_characters_and_no_nul() {
    let kept = |text: &str| Reason::try_from(text.to_owned()).is_ok_and(|reason| *reason == *text);
    assert_eq!(["why", &"é".repeat(1_000)].map(kept), [true; 2]);
    assert!(
        [" ", &"é".repeat(1_001), &"é".repeat(1_002), "a\0"]
            .iter()
            .all(|text| Reason::try_from(text.to_string()).is_err())
    );
}
