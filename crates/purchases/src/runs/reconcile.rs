//! A reconciliation: Apple's notification history first, which finds buyers we never heard of, and then each Apple
//! Account's transaction history from where the last run left it, with the status of subscriptions that may renew.

use appstore::Environment;
use once::{DAY_MS, Fault, Json, Stop, Timestamp, Tx, params, store::to_json};

use super::{Job, Kind, Place, Question, Run, Stage, Work, client::Found, compare, import};
use crate::{
    access::BILLING_RETRY_MS,
    history::{Source, is_subscription},
    notification,
    purchase::Purchase,
    settings::Rules,
};

const HOUR_MS: i64 = 3_600_000;

once::row! {
    /// One history covers all of an account's purchases, so it is walked once for them all.
    struct AppleAccount in "apple_accounts" {
        number: i64,
        place: Json<Place>,
        /// Any of the account's.
        transaction_id: String,
        revision: Option<String>,
        /// Of the subscription that runs longest.
        subscription_id: Option<String>,
        may_renew_until: Timestamp,
    }
}

once::row! {
    /// How far a place's notification history has been read.
    struct Feed in "apple_feeds" {
        place: String,
        read_until: Timestamp,
    }
}

/// Starts a run, unless one is under way.
pub fn start(tx: &mut Tx, bundle_ids: &[String]) -> Result<Run, Fault> {
    if let Some(running) = tx.find::<Run>(&Kind::Apple)?.pop() {
        return Ok(running);
    }
    let (end_ms, mut jobs) = (tx.now().ms(), Vec::new());
    for place in Place::all(bundle_ids) {
        // A day inside Apple's limit, since paging takes time. The hour's overlap covers clocks that differ.
        let kept_days = if place.environment == Environment::Production { 179 } else { 29 };
        let read_ms = tx.get::<Feed>(&to_json(&place))?.map_or(0, |feed| feed.read_until.ms().min(end_ms) - HOUR_MS);
        let start_ms = read_ms.max(end_ms - kept_days * DAY_MS);
        jobs.push(Job::new(Question::Notifications { start_ms, end_ms }, vec![place]));
    }
    Run::start(tx, Kind::Apple, Work { jobs, stage: Stage::KnownAccounts { after: 0 }, ..Work::default() })
}

pub fn next_known_accounts(tx: &mut Tx, run: &mut Run, after: i64, room: i64) -> Result<(), Stop> {
    if run.work.jobs.iter().any(|job| matches!(job.question, Question::Notifications { .. })) {
        return Ok(());
    }
    let accounts = tx.select::<AppleAccount>("WHERE number > ?1 ORDER BY number LIMIT ?2", params![after, room])?;
    match accounts.last() {
        Some(last) => run.work.stage = Stage::KnownAccounts { after: last.number },
        // The walks in hand may still take in some of the purchases that are unwalked now.
        None if run.work.jobs.is_empty() => run.work.stage = Stage::UnwalkedPurchases { after: String::new() },
        None => {}
    }
    for AppleAccount { number, place, transaction_id, revision, .. } in accounts {
        let question = Question::History { transaction_id, account: Some(number), importer: None };
        run.work.jobs.push(Job { cursor: revision, ..Job::new(question, place.0.or_other()) });
        run.work.checked += 1;
    }
    Ok(())
}

pub fn next_unwalked(tx: &mut Tx, run: &mut Run, after: &String, room: i64) -> Result<(), Stop> {
    let clause = "WHERE apple_account IS NULL AND id > ?1 ORDER BY id LIMIT ?2";
    let purchases = tx.select::<Purchase>(clause, params![*after, room])?;
    run.work.stage = purchases.last().map_or(Stage::Over, |last| Stage::UnwalkedPurchases { after: last.id.clone() });
    for purchase in purchases.into_iter().filter(|purchase| purchase.apple_account.is_none()) {
        let Some((_, period)) = purchase.history.timeline().pop() else { continue };
        if matches!(period.environment, Environment::Production | Environment::Sandbox) {
            let place = Place { bundle_id: period.bundle_id, environment: period.environment };
            let question = Question::History { transaction_id: period.id, account: None, importer: None };
            run.work.jobs.push(Job::new(question, place.or_other()));
        }
    }
    Ok(())
}

pub fn take_notifications(tx: &mut Tx, run: &mut Run, mut job: Job, found: &Found, rules: &Rules) -> Result<(), Stop> {
    found.notifications.iter().for_each(|notification| notification::prefetch(tx, notification));
    for notification in &found.notifications {
        if let Some(mut recording) = notification::take(tx, notification, Source::History, rules)? {
            recording.is_replaying = true;
            job.skipped |= compare::save(tx, run, recording)?.is_none();
        }
    }
    match job.question {
        _ if found.has_more => run.work.jobs.push(Job { cursor: found.cursor.clone(), ..job }),
        Question::Notifications { end_ms, .. } if !job.skipped => {
            tx.put(Feed { place: to_json(&job.places[0]), read_until: Timestamp::from_ms(end_ms) });
        }
        _ => {}
    }
    Ok(())
}

pub fn take_history(tx: &mut Tx, run: &mut Run, mut job: Job, found: &Found, rules: &Rules) -> Result<(), Stop> {
    let Question::History { transaction_id, account, importer } = job.question.clone() else { return Ok(()) };
    let purchases = compare::open(tx, found, rules)?;
    // Two purchases of one account may have been taken up together. The later walk finds the earlier one's marks.
    let walked_as = purchases.iter().find_map(|(recording, _)| recording.apple_account);
    if account.is_none() && walked_as.is_some() && importer.is_none() {
        return mark_walked(tx, &job, &transaction_id, walked_as);
    }
    let mut account = match account.or(walked_as) {
        Some(number) => tx.require(&number)?,
        None => AppleAccount {
            number: tx.next_number(),
            place: Json(job.places[0].clone()),
            transaction_id: transaction_id.clone(),
            revision: None,
            subscription_id: None,
            may_renew_until: Timestamp::EPOCH,
        },
    };
    let stored = tx.get::<AppleAccount>(&account.number)?;
    run.work.checked += i64::from(stored.is_none() && importer.is_none());
    for (mut recording, transactions) in purchases {
        recording.is_replaying = found.has_more;
        recording.apple_account.get_or_insert(account.number);
        if let Some(importer) = importer {
            import::claim(tx, run, &mut recording, &transactions, importer)?;
        }
        job.skipped |= compare::save(tx, run, recording)?.is_none();
    }
    for period in found.transactions.iter().filter(|period| is_subscription(period)) {
        let until = Timestamp::from_ms(period.expires_ms.unwrap_or(0)).plus_ms(BILLING_RETRY_MS);
        if until > account.may_renew_until {
            (account.may_renew_until, account.subscription_id) = (until, Some(period.original_id.clone()));
        }
    }
    if !job.skipped {
        account.revision = found.cursor.clone().or(account.revision);
    }
    if found.has_more {
        let question =
            Question::History { transaction_id: transaction_id.clone(), account: Some(account.number), importer };
        run.work.jobs.push(Job { question, cursor: found.cursor.clone(), ..job.clone() });
    } else if let Some(id) = account.subscription_id.clone().filter(|_| account.may_renew_until > tx.now()) {
        run.work
            .jobs
            .push(Job { was_let_in: true, ..Job::new(Question::Statuses { transaction_id: id }, job.places.clone()) });
    }
    if stored.is_none() {
        mark_walked(tx, &job, &transaction_id, Some(account.number))?;
    }
    if stored.as_ref() != Some(&account) {
        tx.put(account);
    }
    Ok(())
}

/// For the purchase that a walk began from, which may be on a later page.
fn mark_walked(tx: &mut Tx, job: &Job, transaction_id: &str, apple_account: Option<i64>) -> Result<(), Stop> {
    let purchases =
        crate::purchase::with_transaction(tx, std::slice::from_ref(&job.places[0].bundle_id), transaction_id)?;
    let unwalked = purchases.into_iter().filter(|purchase| purchase.apple_account.is_none());
    unwalked.for_each(|purchase| tx.put(Purchase { apple_account, ..purchase }));
    Ok(())
}

pub fn take_statuses(tx: &mut Tx, run: &mut Run, found: &Found, rules: &Rules) -> Result<(), Stop> {
    compare::open(tx, found, rules)?
        .into_iter()
        .try_for_each(|(recording, _)| compare::save(tx, run, recording).map(drop))
}
