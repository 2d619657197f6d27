//! One call to a participant, asked again under the same ids until it is answered.

use std::rc::Rc;

use once::{
    Fault, Node, Stop, Timestamp, Tx,
    destination::{Destination, Message},
    outbox::{Next, Setback, Task, Terms},
    ports::{Response, Unknown},
    store::to_json,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{
    course::{Attempt, Outcome, Phase, branch_id},
    flow::{Flow, FlowNumber},
    participant::Participant,
    path,
};

/// A longer reply is not kept.
pub const REPLY_BYTES: usize = 64 << 10;
/// This much of it is searched for a verdict.
const READ_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct StepCall {
    flow: FlowNumber,
    pub position: usize,
    pub phase: Phase,
    participant: String,
    #[serde(skip)]
    letter: Option<Letter>,
}

struct Letter {
    destination: Destination,
    target: String,
    id: String,
    /// The flow's locks and their tokens, as a form.
    fence: String,
    body: String,
}

impl StepCall {
    pub fn new(flow: FlowNumber, position: usize, phase: Phase, participant: &str) -> Self {
        Self { flow, position, phase, participant: participant.into(), letter: None }
    }
}

impl Task for StepCall {
    const KIND: &'static str = "flow_call";
    const MAX_IN_FLIGHT: i64 = 1;
    const MAX_ATTEMPTS: i64 = i64::MAX;
    /// The attempt, and the reply as JSON.
    type Outcome = (Attempt, Option<String>);

    fn name(&self) -> String {
        format!("{}.{}.{}", self.flow.0, self.position, self.phase as u8)
    }

    fn destination(&self) -> Option<&str> {
        Some(&self.participant)
    }

    fn terms(tx: &mut Tx, participant: &str) -> Result<Option<Terms>, Fault> {
        Participant::terms(tx, participant)
    }

    fn prefetch(&self, tx: &mut Tx) {
        tx.want::<Flow>(&self.flow);
        tx.want::<Participant>(&self.participant);
    }

    /// The attempt is on disk before the call leaves, so a step that may have started is known to.
    fn prepare(&mut self, tx: &mut Tx) -> Result<(), Stop> {
        let mut flow: Flow = tx.require(&self.flow)?;
        if flow.deadline.is_some_and(|deadline| deadline <= tx.now()) {
            flow = flow.advance(tx)?;
            if !tx.is_scheduled(self)? {
                return Ok(());
            }
        }
        let mut fence = form_urlencoded::Serializer::new(String::new());
        let fence =
            fence.extend_pairs(flow.course.locks.iter().zip(flow.course.tokens.iter().map(i64::to_string))).finish();
        let missing = || Fault::Unreadable(format!("a flow has no step {}", self.position));
        let remote = flow.course.remote_mut(self.position).ok_or_else(missing)?;
        let turn = remote.calls.get_mut(&self.phase).ok_or_else(missing)?;
        turn.attempts += 1;
        let (gid, branch, op) = (&*flow.id, &*branch_id(self.position), remote.protocol.op(self.phase));
        let query = [("gid", gid), ("trans_type", remote.protocol.trans_type()), ("branch_id", branch), ("op", op)];
        self.letter = Some(Letter {
            destination: tx.require::<Participant>(&self.participant)?.destination.0,
            target: path::with_query(&turn.path, &query),
            id: format!("{gid}_{branch}_{op}"),
            fence,
            body: remote.body.read(tx)?,
        });
        tx.put(flow);
        Ok(())
    }

    async fn call(&self, node: &Rc<Node>, _: i64) -> Result<Self::Outcome, Setback> {
        let Letter { destination, target, id, fence, body } = self.letter.as_ref().expect("it was prepared");
        let headers: &[_] = if fence.is_empty() { &[] } else { &[("onceward-fence", &**fence)] };
        let message = Message { method: http::Method::POST, target, id, headers, body, reply_bytes: READ_BYTES };
        let at = node.now();
        Ok(read_answer(at, destination.send(node, message).await))
    }

    fn settle(&self, (attempt, reply): &Self::Outcome, tx: &mut Tx) -> Result<Next, Stop> {
        let mut flow: Flow = tx.require(&self.flow)?;
        let answered = flow.hear(tx, self, attempt.clone(), reply.clone())?;
        flow.advance(tx)?;
        let cause = || attempt.status.map(|status| format!("it answered {status}")).or(attempt.detail.clone());
        Ok(if answered { Next::Done } else { Next::Failed(Setback::Retry(cause().unwrap_or_default())) })
    }
}

fn read_answer(at: Timestamp, answer: Result<Response, Unknown>) -> (Attempt, Option<String>) {
    let response = match answer {
        Ok(response) => response,
        Err(Unknown(cause)) => {
            return (Attempt { at, outcome: Outcome::Unknown, status: None, detail: Some(cause) }, None);
        }
    };
    let (status, text) = (response.status().as_u16(), String::from_utf8_lossy(response.body()));
    let outcome = match (dtm_result(&text), status) {
        (Some(outcome), _) => outcome,
        (None, 200 | 201 | 204) => Outcome::Done,
        (None, 409) => Outcome::Refused,
        (None, 202 | 425) => Outcome::Working,
        (None, _) => Outcome::Unknown,
    };
    let detail = (text.len() > REPLY_BYTES).then(|| format!("the reply was cut off at {REPLY_BYTES} bytes"));
    let text = Some(text.trim_start_matches('\u{feff}')).filter(|text| !text.is_empty() && detail.is_none());
    let reply = text.map(|text| serde_json::from_str::<&RawValue>(text).map_or_else(|_| to_json(text), to_json));
    (Attempt { at, outcome, status: Some(status), detail }, reply)
}

/// Searched for and not parsed, so that a refusal is heard in a body that is cut off or is not quite JSON.
fn dtm_result(body: &str) -> Option<Outcome> {
    body.split(r#""dtm_result""#).skip(1).find_map(|rest| {
        match rest.trim_start().strip_prefix(':')?.trim_start().get(..9)? {
            r#""FAILURE""# => Some(Outcome::Refused),
            r#""ONGOING""# => Some(Outcome::Working),
            _ => None,
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_answer_is_done_or_refused() {
        let (failure, ongoing) = (r#"{"dtm_result":"FAILURE"}"#, r#"{"dtm_result":"ONGOING"}"#);
        let cases = [
            (
                Outcome::Done,
                vec![(200, ""), (201, "ok"), (204, ""), (200, r#"{"note":"FAILURE"}"#), (200, r#"["FAILURE"]"#)],
            ),
            (
                Outcome::Refused,
                vec![
                    (409, ""),
                    (200, failure),
                    (500, failure),
                    (202, failure),
                    (200, "\u{feff}{\"dtm_result\" : \"FAILURE\", \"cut"),
                ],
            ),
            (Outcome::Working, vec![(202, ""), (425, ""), (200, ongoing)]),
            (Outcome::Unknown, vec![(203, ""), (302, ""), (400, ""), (401, ""), (404, ""), (422, ""), (500, "")]),
        ];
        for (outcome, answers) in cases {
            for (status, body) in answers {
                let response = http::Response::builder().status(status).body(body.into()).unwrap();
                assert_eq!(read_answer(Timestamp::EPOCH, Ok(response)).0.outcome, outcome, "{status} {body}");
            }
        }
    }
}
