//! Between WASI's streaming HTTP and whole messages.

use std::{fmt::Display, future::poll_fn, pin::pin, rc::Rc, task::Poll};

use futures::{future::maybe_done, lock::Mutex};
use http::request::Parts;
use once::{
    limits::OUTSIDE_REPLY_BYTES,
    ports::{self, CutOff, ReplyLimit, Unknown},
    web::declared_bytes,
};
use wasip3::{
    http::{
        client,
        types::{ErrorCode, Request, Response},
    },
    wit_future, wit_stream,
};
use wit_bindgen::{StreamReader, yield_async};

use crate::body::{Body, Trailers};

pub fn receive(request: Request) -> Result<(Parts, Body), ErrorCode> {
    let head =
        http::Request::builder().method(request.get_method()).uri(request.get_path_with_query().unwrap_or_default());
    let (mut parts, ()) = head.body(()).map_err(internal)?.into_parts();
    parts.headers = request.get_headers().try_into()?;
    // Taking up a body that is not there costs calls to the host, and if it is not read, parts the reply from its head.
    let is_empty = declared_bytes(&parts.headers).map_or(parts.method == http::Method::GET, |length| length == 0);
    if is_empty && !parts.headers.contains_key("transfer-encoding") {
        return Ok((parts, Body::empty()));
    }
    let body = Body::new(Request::consume_body(request, wit_future::new(|| Ok(())).1), &parts.headers);
    Ok((parts, body))
}

/// The request's body is given up only once the reply's has been taken. Spin closes a connection whose request is cut
/// short, and with hyper 1.10 it can then leave out a body that comes just after its head.
pub async fn respond(response: ports::Response, unread: Body) -> Result<Response, ErrorCode> {
    // Spin takes a group's heads together and then its bodies one by one, and Nagle's algorithm holds a body back for
    // 40 ms if its head has left. Spin resumes one yield at a time, and only when it has taken the body before.
    yield_async().await;
    let (parts, bytes) = response.into_parts();
    let (stream, trailers) = write_body(bytes, unread);
    let (response, _) = Response::new(parts.headers.try_into().map_err(internal)?, Some(stream), trailers);
    response.set_status_code(parts.status.as_u16()).map_err(|()| internal("bad status"))?;
    Ok(response)
}

pub async fn send(request: ports::Request) -> Result<ports::Response, Unknown> {
    let failed = |cause: ErrorCode| Unknown(format!("the call failed: {}", in_words(&cause)));
    let limit = request.extensions().get().map(|ReplyLimit(bytes)| *bytes);
    let incoming = one_at_a_time(client::send(outgoing(request).map_err(failed)?)).await.map_err(failed)?;
    let mut response = http::Response::new(Vec::new());
    *response.status_mut() = incoming.get_status_code().try_into().map_err(internal).map_err(failed)?;
    *response.headers_mut() = incoming.get_headers().try_into().map_err(failed)?;
    let mut body = Body::new(Response::consume_body(incoming, wit_future::new(|| Ok(())).1), response.headers());
    let most = limit.unwrap_or(OUTSIDE_REPLY_BYTES);
    // Where none of it is wanted, even a body that never comes must not hold the call up.
    if most > 0 {
        *response.body_mut() = body.read_reply(most).await.map_err(|_| Unknown("the reply was cut off".into()))?;
    }
    if response.body().len() > most {
        limit.ok_or_else(|| Unknown(format!("the reply is over {most} bytes")))?;
        response.extensions_mut().insert(CutOff);
    }
    Ok(response)
}

/// Spin takes a call's body only once the instance has handed control back. If the instance first starts another call or
/// blocks on storage, the head leaves alone, and Nagle's algorithm holds the body back for 40 ms.
async fn one_at_a_time<T>(call: impl Future<Output = T>) -> T {
    thread_local! {
        static TURN: Rc<Mutex<()>> = Rc::new(Mutex::new(()));
    }
    let (turn, mut call) = (TURN.with(Rc::clone), pin!(maybe_done(call)));
    let guard = turn.lock().await;
    // Twice, so that what a commit does after its own yield goes first too.
    yield_async().await;
    yield_async().await;
    poll_fn(|context| Poll::Ready(call.as_mut().poll(context).is_ready())).await;
    yield_async().await;
    drop(guard);
    call.as_mut().await;
    call.take_output().expect("it has ended")
}

fn outgoing(request: ports::Request) -> Result<Request, ErrorCode> {
    let (mut parts, bytes) = request.into_parts();
    parts.headers.insert("content-length", bytes.len().into());
    let (stream, trailers) = write_body(bytes, Body::empty());
    let (request, _) = Request::new(parts.headers.try_into().map_err(internal)?, Some(stream), trailers, None);
    request
        .set_method(&parts.method.into())
        .and(request.set_scheme(parts.uri.scheme().map(Into::into).as_ref()))
        .and(request.set_authority(parts.uri.authority().map(|authority| authority.as_str())))
        .and(request.set_path_with_query(parts.uri.path_and_query().map(|path| path.as_str())))
        .map_err(|()| ErrorCode::HttpRequestUriInvalid)?;
    Ok(request)
}

fn write_body(bytes: Vec<u8>, unread: Body) -> (StreamReader<u8>, Trailers) {
    let (mut writer, stream) = wit_stream::new();
    let (no_trailers, trailers) = wit_future::new(|| Ok(None));
    let mut write = Box::pin(async move {
        writer.write_all(bytes).await;
        drop((writer, no_trailers));
        unread.discard().await;
    });
    // Starting the write now lets the host send the head and the body in one packet.
    if futures::FutureExt::now_or_never(pin!(&mut write)).is_none() {
        crate::tasks::spawn(write);
    }
    (stream, trailers)
}

/// `ErrorCode::ConnectionRefused` becomes "connection refused".
fn in_words(code: &ErrorCode) -> String {
    let name = code.to_string();
    let (name, detail) = name.split_at(name.find('(').unwrap_or(name.len()));
    let letters = name.trim_start_matches("ErrorCode::").chars();
    let words: String =
        letters.flat_map(|it| it.is_uppercase().then_some(' ').into_iter().chain(it.to_lowercase())).collect();
    format!("{words} {}", if matches!(code, ErrorCode::InternalError(_)) { detail } else { "" }).trim().into()
}

fn internal(cause: impl Display) -> ErrorCode {
    ErrorCode::InternalError(Some(cause.to_string()))
}
