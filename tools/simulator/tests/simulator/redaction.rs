//! Taking a name out of the replies that are stored under keys.

use once::{
    keys::Redact,
    outbox::{Kinds, TaskKind},
};

use crate::rig::{START_MS, rig};

const KINDS: Kinds = &[&[TaskKind::of::<Redact>()]];

#[test]
fn each_name_goes_from_every_earlier_reply_however_many_there_are_and_stays_in_later_ones() {
    rig(async |rig| {
        rig.node.run_tasks(KINDS);
        rig.read(|_| Ok(())).await;
        // A step reads 20,000 keys, and the names are on both sides of its end.
        rig.execute(&format!(
            "WITH RECURSIVE n(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM n WHERE n < 20002)
             INSERT INTO idempotency_keys SELECT format('%05d', n), 0, 200, iif(n < 20000, '', 'ann and bob'),
                 {START_MS} + iif(n < 20002, 0, 60000) FROM n"
        ));
        let redact = |name: &str| vec![(name.to_owned(), "someone".to_owned())];
        rig.commit(move |tx| ["ann", "bob"].into_iter().try_for_each(|name| Redact::start(tx, redact(name)))).await;
        rig.sleep(1_000).await;
        let query = "SELECT group_concat(body, ', ') FROM idempotency_keys WHERE body <> ''";
        let bodies: Option<String> = rig.read(|tx| tx.scalar(query, vec![])).await;
        assert_eq!(bodies.unwrap(), "someone and someone, someone and someone, ann and bob");
    });
}
