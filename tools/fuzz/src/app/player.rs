//! Takes the steps of a script. One that HTTP could not carry is passed over.

use std::{collections::BTreeMap, rc::Rc};

use http::{HeaderMap, HeaderName, HeaderValue};
use once::{
    Node,
    outbox::WAKE_HEADER,
    ports::{Host, Request, Response},
    web::{self, BodyError},
};
use serde_json::Value;

use super::machine::{ADMIN_KEY, Answer, Machine};
use crate::{
    apple::seal,
    stories::{self, Step},
};

const MAX_STEPS: usize = 100;
const MAX_REMEMBERED_BYTES: usize = 200;
/// Time for the tasks that a request leaves behind.
const PAUSE_MS: i64 = 20;

pub struct Player {
    machine: Rc<Machine>,
    /// By component.
    nodes: BTreeMap<&'static str, Rc<Node>>,
    /// For the next request.
    headers: HeaderMap,
    /// The fields of replies, the latest of each name.
    remembered: BTreeMap<String, String>,
    all_accepted: bool,
}

impl Player {
    pub fn new(machine: Rc<Machine>) -> Self {
        let (nodes, headers, remembered) = Default::default();
        Self { machine, nodes, headers, remembered, all_accepted: true }
    }

    /// Returns whether every request was accepted.
    pub fn play(mut self, script: &str) -> bool {
        for step in stories::steps(script).take(MAX_STEPS) {
            self.all_accepted &= self.take(step).is_some();
            for _ in 0..2 {
                if self.machine.wake_up.take() {
                    self.drain(Some(WAKE_HEADER));
                }
                self.machine.executor.finish(self.machine.sleep(PAUSE_MS));
            }
        }
        self.machine.executor.stop();
        self.all_accepted
    }

    fn take(&mut self, Step { verb, subject, rest }: Step) -> Option<()> {
        let (subject, rest) = (self.fill(subject), seal(&self.fill(rest)));
        match verb {
            "WITH" => drop(self.headers.append(HeaderName::try_from(subject).ok()?, HeaderValue::try_from(rest).ok()?)),
            "WAIT" => {
                self.machine.executor.skip(subject.parse::<u32>().ok()?.into());
                self.drain(None);
            }
            "ANSWER" => {
                let (status, part_of_url) = subject.split_once(':')?;
                let answer =
                    Answer { part_of_url: part_of_url.into(), status: status.parse().ok()?, body: rest.into() };
                self.machine.answers.borrow_mut().push(answer);
            }
            method => {
                let mut request = http::Request::builder().method(method).uri(&subject).body(rest.into()).ok()?;
                *request.headers_mut() = std::mem::take(&mut self.headers);
                request.headers_mut().entry("idempotency-key").or_insert(self.machine.random().into());
                let response = self.serve(request);
                self.all_accepted &= response.status().as_u16() < 400;
                self.remember(&serde_json::from_slice(response.body()).unwrap_or_default());
            }
        }
        Some(())
    }

    fn drain(&mut self, header: Option<&str>) {
        let request = http::Request::post("/v1/drain").header("prefer", "respond-async");
        self.serve(header.into_iter().fold(request, |it, name| it.header(name, "1")).body(Vec::new()).unwrap());
    }

    fn serve(&mut self, request: Request) -> Response {
        let (mut parts, body) = request.into_parts();
        parts.headers.entry("authorization").or_insert(format!("Bearer {ADMIN_KEY}").try_into().unwrap());
        let segments: Vec<_> = parts.uri.path().split('/').collect();
        let serves = |routes: app::Routes| routes.iter().copied().flatten().any(|it| it.matches(&segments));
        let (name, routes) = *app::COMPONENTS.iter().find(|(_, routes)| serves(routes)).unwrap_or(&app::COMPONENTS[0]);
        let node = self.nodes.entry(name).or_insert_with(|| Node::new(self.machine.clone(), app::MIGRATIONS)).clone();
        let read_body = async |limit| if body.len() > limit { Err(BodyError::TooLarge) } else { Ok(body) };
        self.machine.executor.finish(web::serve(&node, routes, parts, read_body))
    }

    fn remember(&mut self, reply: &Value) {
        for (name, value) in [&reply["data"][0], reply].into_iter().filter_map(Value::as_object).flatten() {
            let text = value.as_str().map(String::from).or_else(|| value.as_i64().map(|number| number.to_string()));
            self.remembered.extend(text.filter(|text| text.len() <= MAX_REMEMBERED_BYTES).map(|it| (name.clone(), it)));
        }
    }

    fn fill(&self, text: &str) -> String {
        let mut parts = text.split('@');
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |filled, part| {
            let (name, rest) = part.split_at(part.find(|c| !matches!(c, 'a'..='z' | '_')).unwrap_or(part.len()));
            match self.remembered.get(name) {
                Some(value) => filled + value + rest,
                None => filled + "@" + part,
            }
        })
    }
}
