//! Serves the console's files. They hold no data: the page asks for the admin key, and calls the API with it.

use once::{
    Problem, Stop,
    web::{Access, Reply, Route},
};

const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/console_files.rs"));

/// Nothing from outside, nothing inline, and no way to make markup from a string.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

pub const ROUTES: &[Route] = &[
    Route::get(
        "/console",
        Access::Open,
        |_| Box::pin(async { Ok(redirect("console/")) }),
        |doc| {
            doc.hidden();
        },
    ),
    Route::get(
        "/console/",
        Access::Open,
        |_| Box::pin(async { file("index.html") }),
        |doc| {
            doc.summary("get_console", "Open the operators' web page").text_reply("text/html", "The console");
        },
    ),
    Route::get(
        "/console/{file}",
        Access::Open,
        |call| Box::pin(async move { file(call.segment("file")) }),
        |doc| {
            doc.hidden();
        },
    ),
];

fn redirect(to: &str) -> Reply {
    Reply::text(308, "text/plain", String::new()).with_header("location", to.into())
}

fn file(name: &str) -> Result<Reply, Stop> {
    let (_, text) = FILES
        .iter()
        .find(|(known, _)| *known == name)
        .ok_or_else(|| Problem::not_found("The console has no such file."))?;
    let content_type = match name.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cache-control", "no-cache"),
    ];
    let reply = Reply::text(200, content_type, (*text).into());
    Ok(headers.into_iter().fold(reply, |reply, (name, value)| reply.with_header(name, value.into())))
}
