//! Makes one call to the App Store Server API, and verifies all that is signed in the answer.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use appstore::{Environment, Notification, Renewal, Signed, Transaction, api::Failure};
use once::{Node, Problem, Stop};

use super::Job;
use crate::{settings::ServerApi, verify};

/// A fifth of a second's calls in each quarter of one, so that no second holds more than Apple's limit.
const RATE_WINDOW_MS: i64 = 250;
const TOKEN_REUSE_MS: i64 = 600_000;

#[derive(Default)]
pub struct Found {
    pub transactions: Vec<Transaction>,
    pub renewals: Vec<Renewal>,
    pub notifications: Vec<Notification>,
    /// Why each of the others could not be used.
    pub unreadable: Vec<String>,
    pub cursor: Option<String>,
    pub has_more: bool,
    pub send_results: Vec<String>,
}

pub enum Asked {
    /// Our own rate limit kept it back.
    NotYet {
        until_ms: i64,
    },
    Answered(Result<Found, Failure>),
}

/// By app: a token, and when it was made. Signing one costs as much as verifying a page.
#[derive(Default)]
struct Tokens(RefCell<BTreeMap<String, (String, i64)>>);

pub async fn ask(node: &Rc<Node>, api: &ServerApi, job: &Job) -> Result<Asked, Stop> {
    let (query, place, now_ms) = (job.query(), &job.places[0], node.now().ms());
    let counter = format!("apple:{}:{}:{}", query.name(), place.environment.as_str(), place.bundle_id);
    if !node.within_rate(&counter, i64::from(query.per_second(place.environment) / 5).max(1), RATE_WINDOW_MS) {
        return Ok(Asked::NotYet { until_ms: (now_ms / RATE_WINDOW_MS + 1) * RATE_WINDOW_MS });
    }
    let base = if place.environment == Environment::Production { &api.production } else { &api.sandbox };
    let request = http::Request::builder()
        .method(query.method())
        .uri(format!("{}{}", base.to_string().trim_end_matches('/'), query.path()))
        .header("authorization", format!("Bearer {}", token(node, api, &place.bundle_id, now_ms)))
        .header("content-type", "application/json")
        .body(query.body());
    let answer = match request {
        Err(cause) => Err(Failure::Refused(cause.to_string())),
        Ok(request) => node.call(request).await.map_err(|unknown| Failure::Retry(unknown.0)).and_then(|response| {
            let retry_after = response.headers().get("retry-after").and_then(|value| value.to_str().ok());
            query.read(response.status().as_u16(), retry_after, response.body(), node.now().ms())
        }),
    };
    let answer = match answer {
        Ok(answer) => answer,
        Err(failure) => return Ok(Asked::Answered(Err(failure))),
    };
    let mut found = Found {
        cursor: answer.cursor,
        has_more: answer.has_more,
        send_results: answer.send_results,
        ..Found::default()
    };
    for jws in &answer.transactions {
        keep(fields(verify::transaction(node, jws).await), &mut found.transactions, &mut found.unreadable)?;
    }
    for jws in &answer.renewals {
        keep(fields(verify::renewal(node, jws).await), &mut found.renewals, &mut found.unreadable)?;
    }
    for jws in &answer.notifications {
        keep(verify::notification(node, jws, false).await, &mut found.notifications, &mut found.unreadable)?;
    }
    Ok(Asked::Answered(Ok(found)))
}

fn token(node: &Node, api: &ServerApi, bundle_id: &str, now_ms: i64) -> String {
    let tokens = node.state::<Tokens>();
    let mut tokens = tokens.0.borrow_mut();
    tokens.retain(|_, (_, made_ms)| (0..TOKEN_REUSE_MS).contains(&(now_ms - *made_ms)));
    tokens.entry(bundle_id.into()).or_insert_with(|| (api.credentials.token(bundle_id, now_ms), now_ms)).0.clone()
}

fn fields<T>(signed: Result<Signed<T>, Stop>) -> Result<T, Stop> {
    signed?.fields.map_err(|cause| Problem::new(422, "incomplete_transaction", cause).into())
}

fn keep<T>(verified: Result<T, Stop>, good: &mut Vec<T>, unreadable: &mut Vec<String>) -> Result<(), Stop> {
    match verified {
        Ok(item) => good.push(item),
        Err(Stop::Refuse(problem)) if problem.status == 422 => unreadable.push(problem.detail),
        Err(stop) => return Err(stop),
    }
    Ok(())
}
