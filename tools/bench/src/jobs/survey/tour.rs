//! Times each route once, and fails if the API's own description has one that the tour lacks.

use std::{collections::BTreeMap, time::Instant};

use anyhow::{Context, ensure};
use harness::{Server, eventually};
use serde_json::Value;

use crate::{books::fresh_key, report::Row};

const TOUR: &str = include_str!("tour.txt");
const REMEMBERED: [&str; 3] = ["id", "token", "secret"];

/// `known` holds what the tour's other @names stand for.
pub fn run(server: &Server, mut known: BTreeMap<&str, String>) -> anyhow::Result<Vec<Row>> {
    let admin = server.admin();
    let paths = admin.get("/openapi.json")?.json["paths"].take();
    let methods = |(path, item): (&String, &Value)| {
        let names = item.as_object().into_iter().flatten();
        names.map(|(method, _)| route(&method.to_uppercase(), path)).collect::<Vec<_>>()
    };
    let mut untimed: Vec<_> = paths.as_object().into_iter().flatten().flat_map(methods).collect();
    let (mut rows, mut refusals) = (Vec::new(), String::new());
    for line in TOUR.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let fill =
            |text: &str| known.iter().fold(text.to_owned(), |text, (name, it)| text.replace(&format!("@{name}"), it));
        let (method, rest) = line.split_once(' ').context("a line has no path")?;
        let (pattern, body) = rest.split_once(' ').unwrap_or((rest, ""));
        // A dead letter's id has a slash.
        let segments: Vec<_> =
            pattern.split('/').map(|it| fill(it.trim_matches(['{', '}'])).replace('/', "%2F")).collect();
        let (path, body) = (segments.join("/"), fill(&body.replace("\\n", "\n")));
        if method == "AWAIT" {
            eventually(pattern, || admin.get(&path).ok().filter(|it| !it.json["data"][0].is_null()))?;
            continue;
        }
        let caller = if path.contains("/decisions/") {
            server.anyone().bearer(&known["secret"])
        } else {
            admin.key(&fresh_key())
        };
        let began = Instant::now();
        let answer = caller.send(method, &path, &body)?;
        rows.push(Row::time(format!("{method} {pattern}"), began.elapsed()));
        if answer.status >= 300 {
            refusals += &format!("\n{line} gave {}", answer.text);
        }
        for name in REMEMBERED {
            let found = [&answer.json[name], &answer.json["data"][0][name]].into_iter().find(|it| !it.is_null());
            known.extend(found.map(|it| (name, it.as_str().map_or_else(|| it.to_string(), String::from))));
        }
        untimed.retain(|it| *it != route(method, pattern));
    }
    ensure!(refusals.is_empty(), "the tour was refused:{refusals}");
    ensure!(untimed.is_empty(), "the tour lacks {untimed:?}");
    Ok(rows)
}

/// The same for every request to one route.
fn route(method: &str, pattern: &str) -> String {
    let path = pattern.split('?').next().unwrap_or_default();
    let segments: Vec<_> =
        path.split('/').map(|segment| if segment.starts_with('{') { "{}" } else { segment }).collect();
    format!("{method} {}", segments.join("/"))
}
