//! From a request to its response and its one log line.

use std::{cell::Cell, rc::Rc};

use http::{HeaderMap, Method, request::Parts};
use serde::Serialize;

use super::{Access, ApiKeys, Call, Reply, Route, auth::bearer};
use crate::{
    Fault, Node, Problem, Stop, Trace,
    limits::{BODY_STRIDE_BYTES, BODY_STRIDE_MS, REQUESTS_AT_ONCE},
    ports::Response,
};

pub enum BodyError {
    TooLarge,
    TooSlow,
    Refused(Problem),
    Interrupted,
}

pub fn declared_bytes(headers: &HeaderMap) -> Option<usize> {
    let length: u64 = headers.get("content-length")?.to_str().ok()?.parse().ok()?;
    Some(length.try_into().unwrap_or(usize::MAX))
}

#[derive(Default)]
struct Door {
    /// Each request that is being worked on holds a copy.
    place: Rc<()>,
    turned_away: Cell<u64>,
}

impl Node {
    /// How many requests this instance has had no room for.
    pub(crate) fn turned_away(&self) -> u64 {
        self.state::<Door>().turned_away.get()
    }
}

/// It holds the route's pattern and not the path, since ids can be personal.
#[derive(Serialize)]
struct LogLine<'a> {
    method: &'a str,
    route: Option<&'a str>,
    status: u16,
    ms: i64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replayed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<&'a str>,
    /// Only for our own faults. A refusal may quote the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<&'a str>,
}

/// `read_body` is given the most bytes that it may return, and is called only for a caller who is allowed in.
pub async fn serve(
    node: &Rc<Node>,
    routes: &[&'static [Route]],
    parts: Parts,
    read_body: impl AsyncFnOnce(usize) -> Result<Vec<u8>, BodyError>,
) -> Response {
    let trace = Trace::of_request(&parts.headers, &*node.host);
    let node = &node.traced(Some(trace.clone()));
    let (began, method) = (node.host.now(), parts.method.clone());
    let segments: Vec<_> = parts.uri.path().split('/').collect();
    let at_path: Vec<_> = routes.iter().copied().flatten().filter(|route| route.matches(&segments)).collect();
    let wanted = if method == Method::HEAD { &Method::GET } else { &method };
    let route = at_path.iter().copied().find(|route| route.method == wanted);
    let reply = match route {
        Some(route) => handle(node, route, parts, read_body).await.unwrap_or_else(|stop| Problem::from(stop).into()),
        None if at_path.is_empty() => Problem::not_found("No route has this path. See /openapi.json.").into(),
        None => {
            let allowed = at_path.iter().map(|route| route.method.as_str()).collect::<Vec<_>>().join(", ");
            let problem = Problem::new(405, "method_not_allowed", format!("This path takes {allowed}."));
            Reply::from(problem).with_header("allow", allowed)
        }
    };
    let fault = reply.problem.as_ref().filter(|problem| problem.status >= 500);
    let line = LogLine {
        method: method.as_str(),
        route: route.map(|route| route.path),
        status: reply.status,
        ms: node.host.now().ms_since(began),
        replayed: reply.replayed,
        code: reply.problem.as_ref().map(|problem| problem.code),
        cause: fault.map(|problem| problem.detail.as_str()),
    };
    count(node, route, &line);
    node.log(if fault.is_some() { "error" } else { "info" }, "request", line);
    reply.with_header("x-request-id", trace.request_id().into()).into_response()
}

/// Every label is from a fixed set, so callers cannot multiply the series.
fn count(node: &Node, route: Option<&Route>, line: &LogLine) {
    let (method, path) = route.map_or(("", ""), |route| (route.method.as_str(), route.path));
    node.count(format!(r#"onceward_requests_total{{method="{method}",route="{path}",status="{}"}}"#, line.status), 1);
    node.observe("onceward_request_duration_seconds", line.ms);
    if line.replayed {
        node.count("onceward_replays_total".into(), 1);
    }
    if let Some(code) = line.code {
        node.count(format!(r#"onceward_refusals_total{{code="{code}"}}"#), 1);
    }
}

async fn handle(
    node: &Rc<Node>,
    route: &'static Route,
    parts: Parts,
    read_body: impl AsyncFnOnce(usize) -> Result<Vec<u8>, BodyError>,
) -> Result<Reply, Stop> {
    let caller = match route.access {
        Access::Open => Access::Open,
        Access::Participant => bearer(&parts.headers).map(|_| Access::Participant)?,
        access => node.configured::<ApiKeys>()?.check(access, &parts.headers)?,
    };
    let limit = route.body_bytes;
    let body = match declared_bytes(&parts.headers) {
        Some(length) if length > limit => Err(BodyError::TooLarge),
        _ if route.method == Method::GET => Ok(Vec::new()),
        _ => read_body(limit).await,
    };
    let body = body.map_err(|error| match error {
        BodyError::TooLarge => {
            Problem::new(413, "body_too_large", format!("The body is larger than this route's limit of {limit} bytes."))
        }
        BodyError::TooSlow => {
            let cause =
                format!("Less than {BODY_STRIDE_BYTES} bytes of the body came in {BODY_STRIDE_MS} ms. Send it again.");
            Problem::new(408, "body_too_slow", cause)
        }
        BodyError::Refused(problem) => problem,
        BodyError::Interrupted => Problem::malformed("The body was cut off. Send the request again."),
    })?;
    // Only now, so that callers who send slowly keep no one out.
    let place = node.state::<Door>().place.clone();
    if Rc::strong_count(&place) - 1 > REQUESTS_AT_ONCE {
        node.state::<Door>().turned_away.update(|count| count + 1);
        return Err(Fault::Overloaded.into());
    }
    (route.handler)(Call::new(node.clone(), route, caller, parts, body)?).await
}
