//! An operator's short questions for Apple.

use once::{Stop, Tx};

use super::{Job, Question, Run, client::Found, compare};
use crate::{notification::StoredNotification, settings::Rules};

/// What the order holds is recorded too, in case we had missed it.
pub fn take_order(tx: &mut Tx, run: &mut Run, found: &Found, rules: &Rules) -> Result<(), Stop> {
    for (recording, _) in compare::open(tx, found, rules)? {
        let saved = compare::save(tx, run, recording)?;
        run.work.purchase_ids.extend(saved.map(|purchase| purchase.id));
    }
    Ok(())
}

/// A test is done only if it is in our own database, since Apple may have delivered it to another server.
pub fn take_test(tx: &mut Tx, run: &mut Run, job: Job, found: &Found) -> Result<(), Stop> {
    if job.question == Question::SendTest {
        let question = Question::TestStatus { token: found.cursor.clone().unwrap_or_default() };
        run.work.jobs.push(Job { question, ..job });
        return Ok(());
    }
    let stored = found.notifications.first().map(|test| tx.get::<StoredNotification>(&test.uuid)).transpose()?;
    if stored.flatten().is_none() {
        let results = found.send_results.join(", ");
        run.fail(format!("It has not arrived here, and Apple reports {results}. Check the URL in App Store Connect."));
    }
    Ok(())
}
