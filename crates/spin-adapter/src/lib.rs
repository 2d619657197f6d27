//! Onceward's ports on Spin. A component is one call of [`component!`].

mod anchor;
mod body;
mod crowd;
mod host;
mod http_io;
mod log;
mod postgres;
mod sqlite;
mod tasks;
mod tokens;

use std::{cell::OnceCell, rc::Rc};

use once::{
    Node,
    limits::HELD_BODY_BYTES,
    store::Migration,
    web::{Route, Share},
};
pub use wasip3;
use wasip3::http::types::{ErrorCode, Request, Response};

#[allow(unsafe_code, reason = "generated bindings")]
mod bindings {
    wit_bindgen::generate!({ path: "../../wit", world: "storage", generate_all });
}

thread_local! {
    static NODE: OnceCell<Rc<Node>> = const { OnceCell::new() };
}

pub async fn handle(
    request: Request,
    component: &'static str,
    routes: &[&'static [Route]],
    migrations: &'static [Migration],
) -> Result<Response, ErrorCode> {
    let node = NODE.with(|node| node.get_or_init(|| Node::new(Rc::new(host::Spin::default()), migrations)).clone());
    let _running = tasks::enter_request();
    crowd::on_entry(&node, component).await;
    let (parts, mut body) = http_io::receive(request)?;
    let mut share = Share::new(&node, component, HELD_BODY_BYTES);
    let answer = once::web::serve(&node, routes, parts, async |limit| body.read(limit, &mut share).await);
    let response = tasks::starting_its_spawns(answer).await;
    drop(share);
    http_io::respond(response, body).await
}

/// Exports an HTTP handler for these routes.
#[macro_export]
macro_rules! component {
    ($routes:expr, $migrations:expr) => {
        // Only a wasm linker takes the exported names.
        #[cfg(target_family = "wasm")]
        $crate::wasip3::http::service::export!(Component);

        pub struct Component;

        impl $crate::wasip3::exports::http::handler::Guest for Component {
            async fn handle(
                request: $crate::wasip3::http::types::Request,
            ) -> Result<$crate::wasip3::http::types::Response, $crate::wasip3::http::types::ErrorCode> {
                $crate::handle(request, env!("CARGO_PKG_NAME"), $routes, $migrations).await
            }
        }
    };
}
