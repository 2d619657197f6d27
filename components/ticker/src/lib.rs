//! Wakes the drainer on Spin's cron trigger, in case a wake-up was lost or a process was killed.

use wasip2::http::{
    outgoing_handler,
    types::{Fields, Method, OutgoingRequest, RequestOptions, Scheme},
};

#[allow(unsafe_code, reason = "generated bindings")]
pub mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "ticker", generate_all });

    #[cfg(target_family = "wasm")]
    use super::Ticker;
    #[cfg(target_family = "wasm")]
    export!(Ticker);
}

const TIMEOUT_NS: u64 = 4_000_000_000;

pub struct Ticker;

impl bindings::Guest for Ticker {
    async fn handle_cron_event(_: bindings::Metadata) -> Result<(), bindings::Error> {
        // Logged here, so that the line is JSON like the others.
        if let Err(cause) = tick() {
            eprintln!("{}", serde_json::json!({"level": "error", "event": "tick_failed", "cause": cause.to_string()}));
        }
        Ok(())
    }
}

fn tick() -> anyhow::Result<()> {
    let settings = bindings::wasi::config::store::get_all()?;
    let setting = |name| settings.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value.as_str());
    let url: http::Uri = setting("self_url").parse()?;
    let key = setting("admin_key").split(',').map(str::trim).find(|key| !key.is_empty()).unwrap_or_default();

    let request = OutgoingRequest::new(Fields::from_list(&[
        ("authorization".into(), format!("Bearer {key}").into()),
        ("prefer".into(), "respond-async".into()),
        ("content-length".into(), "0".into()),
    ])?);
    let options = RequestOptions::new();
    request
        .set_method(&Method::Post)
        .and(request.set_scheme(Some(if url.scheme_str() == Some("https") { &Scheme::Https } else { &Scheme::Http })))
        .and(request.set_authority(url.authority().map(|authority| authority.as_str())))
        .and(request.set_path_with_query(Some("/v1/drain")))
        .and(options.set_connect_timeout(Some(TIMEOUT_NS)))
        .and(options.set_first_byte_timeout(Some(TIMEOUT_NS)))
        .map_err(|()| anyhow::anyhow!("the setting `self_url` is malformed"))?;

    let pending = outgoing_handler::handle(request, Some(options))?;
    pending.subscribe().block();
    let response = pending.get().and_then(Result::ok).ok_or_else(|| anyhow::anyhow!("no response"))??;
    anyhow::ensure!(response.status() == 202, "POST /v1/drain answered {}", response.status());
    Ok(())
}
