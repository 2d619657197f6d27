//! The sound scripts in `stories.txt`, whose first lines explain the notation.

use sandbox::purchase;
use serde_json::json;

/// 2030-01-01T00:00:00Z, when every story starts.
pub const NOW_MS: i64 = 1_893_456_000_000;

pub struct Step<'a> {
    pub verb: &'a str,
    pub subject: &'a str,
    pub rest: &'a str,
}

pub fn steps(script: &str) -> impl Iterator<Item = Step<'_>> {
    script.split("\n> ").skip(1).map(|step| {
        let mut parts = step.trim_end().splitn(3, [' ', '\n']);
        let [verb, subject, rest] = [(); 3].map(|()| parts.next().unwrap_or_default());
        Step { verb, subject, rest }
    })
}

/// The first makes the data that the others start from.
pub fn all() -> Vec<String> {
    let mut purchase = purchase::offer_code("pro");
    let fixed = json!({
        "transactionId": "10", "originalTransactionId": "10", "webOrderLineItemId": "910", "purchaseDate": NOW_MS,
        "originalPurchaseDate": NOW_MS, "signedDate": NOW_MS, "expiresDate": NOW_MS + purchase::PERIOD_MS,
    });
    purchase.as_object_mut().unwrap().extend(fixed.as_object().unwrap().clone());
    let text = include_str!("stories.txt").replace("PURCHASE_FIELDS", purchase.to_string().trim_matches(['{', '}']));
    text.split("\n\n#").skip(1).map(String::from).collect()
}

pub fn seeds() -> Vec<Vec<u8>> {
    all().into_iter().skip(1).map(String::into_bytes).collect()
}

pub fn bodies(verb: &str, part_of_subject: &str) -> Vec<Vec<u8>> {
    let stories = all();
    let steps = stories.iter().flat_map(|story| steps(story));
    steps.filter(|step| step.verb == verb && step.subject.contains(part_of_subject)).map(|it| it.rest.into()).collect()
}
