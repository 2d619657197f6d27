//! The JSON that callers and participants put in a flow: bodies, transfers and replies.
//!
//! Every step rewrites its flow's row, and a commit or a page of events reads hundreds of such rows in one query. So long
//! texts have rows of their own, which are written once and read only when needed.

use once::{Fault, Tx};
use serde::{Deserialize, Serialize};

/// For all the texts of one flow.
const INLINE_BYTES: usize = 8 << 10;

once::surrogate! {
    pub TextNumber
}

once::row! {
    pub struct TextRow in "flow_texts" write_once {
        number: TextNumber,
        json: String,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Text {
    Inline(String),
    Apart(TextNumber),
}

impl Text {
    pub fn read(&self, tx: &mut Tx) -> Result<String, Fault> {
        match self {
            Self::Inline(json) => Ok(json.clone()),
            Self::Apart(number) => Ok(tx.require::<TextRow>(number)?.json),
        }
    }

    pub fn discard(self, tx: &mut Tx) {
        if let Self::Apart(number) = self {
            tx.delete::<TextRow>(number);
        }
    }
}

/// Takes the texts of one flow.
pub fn set_long_ones_apart<'a>(tx: &mut Tx, texts: impl Iterator<Item = &'a mut Text>) {
    let mut room = INLINE_BYTES;
    for text in texts {
        match text {
            Text::Inline(json) if json.len() > room => {
                let number = TextNumber(tx.next_number());
                tx.put(TextRow { number, json: std::mem::take(json) });
                *text = Text::Apart(number);
            }
            Text::Inline(json) => room -= json.len(),
            Text::Apart(_) => {}
        }
    }
}
