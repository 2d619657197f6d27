//! One question for Apple, with where to ask it.

use appstore::{Environment, api::Query};
use serde::{Deserialize, Serialize};

use crate::customer::CustomerNumber;

/// One app in one of Apple's environments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub bundle_id: String,
    pub environment: Environment,
}

impl Place {
    /// Production first.
    pub fn all(bundle_ids: &[String]) -> Vec<Self> {
        let each = |environment| bundle_ids.iter().map(move |id| Self { bundle_id: id.clone(), environment });
        each(Environment::Production).chain(each(Environment::Sandbox)).collect()
    }

    /// This one, and then the same app's other environment.
    pub fn or_other(self) -> Vec<Self> {
        let mut both = Self::all(std::slice::from_ref(&self.bundle_id));
        both.sort_by_key(|place| *place != self);
        both
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub question: Question,
    /// The first is asked. The next has its turn if Apple does not know the id there, or will not let us in.
    pub places: Vec<Place>,
    /// The next page's revision or token.
    pub cursor: Option<String>,
    pub failures: i64,
    /// Some place has let us in, so the key is good.
    pub was_let_in: bool,
    /// Something could not be read, so the stored cursor must stay where it is and the next run sees it again.
    pub skipped: bool,
    /// Apple has refused a cursor, and the pages were begun again. A second time they might never end.
    #[serde(default)]
    pub restarted: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Question {
    Notifications {
        start_ms: i64,
        end_ms: i64,
    },
    /// All that one Apple Account has bought.
    History {
        transaction_id: String,
        account: Option<i64>,
        importer: Option<Importer>,
    },
    Statuses {
        transaction_id: String,
    },
    Order {
        order_id: String,
    },
    SendTest,
    TestStatus {
        token: String,
    },
}

/// The row of an import that a history is fetched for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Importer {
    pub customer: CustomerNumber,
    pub line: u32,
}

impl Job {
    pub fn new(question: Question, places: Vec<Place>) -> Self {
        Self { question, places, cursor: None, failures: 0, was_let_in: false, skipped: false, restarted: false }
    }

    pub fn query(&self) -> Query {
        let cursor = self.cursor.clone();
        match self.question.clone() {
            Question::Notifications { start_ms, end_ms } => {
                Query::Notifications { start_ms, end_ms, page_token: cursor }
            }
            Question::History { transaction_id, .. } => Query::History { transaction_id, revision: cursor },
            Question::Statuses { transaction_id } => Query::Statuses { transaction_id },
            Question::Order { order_id } => Query::Order { order_id },
            Question::SendTest => Query::SendTest,
            Question::TestStatus { token } => Query::TestStatus { token },
        }
    }

    /// Says which job a finding is about.
    pub fn describe(&self, finding: super::Finding) -> super::Finding {
        let (transaction_id, importer) = match &self.question {
            Question::History { transaction_id, importer, .. } => (Some(transaction_id.clone()), *importer),
            Question::Statuses { transaction_id } => (Some(transaction_id.clone()), None),
            _ => (None, None),
        };
        super::Finding {
            transaction_id,
            customer: importer.map(|it| it.customer),
            line: importer.map(|it| it.line),
            ..finding
        }
    }
}
