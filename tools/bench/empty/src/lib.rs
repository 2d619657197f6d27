//! Answers 200 with no body, on the same raw interface as the app's components.

use wasip3::http::types::{ErrorCode, Fields, Request, Response};

#[cfg(target_family = "wasm")]
wasip3::http::service::export!(Empty);

pub struct Empty;

impl wasip3::exports::http::handler::Guest for Empty {
    async fn handle(_: Request) -> Result<Response, ErrorCode> {
        let headers =
            Fields::from_list(&[("content-length".into(), b"0".into())]).map_err(|_| ErrorCode::InternalError(None))?;
        Ok(Response::new(headers, None, wasip3::wit_future::new(|| Ok(None)).1).0)
    }
}
