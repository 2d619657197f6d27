//! What people do in a life run. Each story has customers and transaction ids of its own, and says how it must end.

use futures::future::{LocalBoxFuture, join};
use serde_json::{Value, json};

use super::{
    payment::{BASIC, LIFETIME, PRODUCTS, TOP_UP},
    plan::Life,
    verdict::{Ending, Errand, Holder},
};
use crate::{
    message::text,
    run::SETTLE_MS,
    stage::{IMPORTS, ORDER_LOOKUPS, Stage, TEST_NOTIFICATIONS, receipt},
};

pub type Story = fn(&Stage) -> LocalBoxFuture<Ending>;

pub const ALWAYS: &[Story] = &[|it| Box::pin(define_products(it)), |it| Box::pin(reconcile_now_and_then(it))];

/// Each run draws some of these.
pub const SOMETIMES: &[Story] = &[
    |it| Box::pin(buy(it, "bob", 1_000, "Production")),
    |it| Box::pin(buy(it, "sam", 2_000, "Sandbox")),
    |it| Box::pin(sign_in(it)),
    |it| Box::pin(share_with_family(it)),
    |it| Box::pin(change_accounts(it)),
    |it| Box::pin(reinstall(it)),
    |it| Box::pin(leave(it)),
    |it| Box::pin(move_in(it)),
    |it| Box::pin(get_support(it)),
    |it| Box::pin(send_a_test(it)),
];

fn device(number: usize) -> String {
    format!("device-00000000-0000-4000-8000-{number:012}")
}

async fn define_products(stage: &Stage) -> Ending {
    for product in &PRODUCTS {
        stage.define(product).await;
        stage.dawdle(3_000).await;
    }
    Ending::default()
}

async fn reconcile_now_and_then(stage: &Stage) -> Ending {
    for _ in 0..stage.world.random.between(4, 8) {
        stage.dawdle(50_000).await;
        stage.start_reconciliation().await;
    }
    Ending::default()
}

/// The app submits nothing, and the token may be bound after its purchases are known.
async fn buy(stage: &Stage, customer: &str, first_id: usize, environment: &'static str) -> Ending {
    let random = &stage.world.random;
    let life = Life { environment, ..Life::draw(random, first_id).with_token().with_packs(random) };
    let bind = async {
        stage.dawdle(30_000).await;
        stage.bind(customer, &life).await;
    };
    join(bind, stage.live(&life, &life.changes)).await;
    Ending::of([Holder::of(customer, &[&life])], [life])
}

/// The customer fills a wallet and spends from it before any refund. Also returns what the top-up is worth in the end.
pub async fn top_up(stage: &Stage, customer: &str, id: usize, spend: impl Future) -> (Ending, i64) {
    let life = Life::top_up(&stage.world.random, id);
    join(stage.define(&TOP_UP), stage.live_with_receipts(customer, &life, &life.changes[..1])).await;
    spend.await;
    stage.live(&life, &life.changes[1..]).await;
    let worth = life.payments()[0].credits();
    (Ending::of([], [life]), worth)
}

/// Ann subscribes on a device with no account, and it then signs in to her own.
async fn sign_in(stage: &Stage) -> Ending {
    let (life, device) = (Life::draw(&stage.world.random, 3_000), device(1));
    let transaction = stage.happen(&life, &life.changes[0]).await;
    let merge = async {
        stage.submit_from_device(&device, &transaction).await;
        stage.dawdle(30_000).await;
        stage.post("/v1/customers/ann/merge", json!({"from": device})).await;
    };
    let (_, mut ending) =
        join(join(merge, stage.live(&life, &life.changes[1..])), buy(stage, "ann", 4_000, "Production")).await;
    ending.lives.push(life);
    ending.holders = ["ann", &device].map(|id| Holder::of(id, &[&ending.lives[0], &ending.lives[1]])).into();
    Ending { events: vec!["customer.merged"], ..ending }
}

async fn share_with_family(stage: &Stage) -> Ending {
    let life = Life::draw(&stage.world.random, 5_000).shared();
    let transaction = stage.happen(&life, &life.changes[0]).await;
    join(stage.submit("fay", &transaction), stage.live(&life, &life.changes[1..])).await;
    Ending::of([Holder::of("fay", &[&life])], [life])
}

/// Una restores Tom's subscription, with support's help if the policy refuses. Apple goes on sending Tom's token.
async fn change_accounts(stage: &Stage) -> Ending {
    let life = Life::draw(&stage.world.random, 6_000).with_token();
    join(stage.define(&BASIC), stage.bind("tom", &life)).await;
    let transaction = stage.happen(&life, &life.changes[0]).await;
    if stage.world.setup.restore_policy == "transfer" {
        stage.submit("una", &transaction).await;
    } else if stage.try_ask(receipt("una", &transaction)).await.status == 409 {
        stage.move_purchase(&transaction, "una").await;
    } else {
        stage.world.violate("Una was not refused Tom's subscription".into());
    }
    // With a period missing, an upgrade would look like a resubscription by Tom.
    stage.live_with_receipts("una", &life, &life.changes[1..]).await;
    let first_coins = life.payments()[0].coins();
    let holders = [Holder::of("tom", &[]).plus(first_coins), Holder::of("una", &[&life]).plus(-first_coins)];
    Ending { events: vec!["purchase.transferred"], ..Ending::of(holders, [life]) }
}

/// A subscription lapses and is bought again after a reinstall. Its notification may come before its receipt.
async fn reinstall(stage: &Stage) -> Ending {
    let (life, devices) = (Life::resubscribed(7_000), [device(2), device(3)]);
    stage.define(&BASIC).await;
    for (device, change) in devices.iter().zip(&life.changes) {
        let transaction = stage.happen(&life, change).await;
        stage.dawdle(20_000).await;
        stage.submit_from_device(device, &transaction).await;
        // A device's requests have no keys, so a late copy of the first one's would restore the purchase to it.
        stage.sleep(SETTLE_MS).await;
    }
    let first_coins = life.payments()[0].coins();
    let holders =
        [Holder::of(&devices[0], &[]).plus(first_coins), Holder::of(&devices[1], &[&life]).plus(-first_coins)];
    Ending { events: vec!["purchase.transferred"], ..Ending::of(holders, [life]) }
}

/// Eve's app submits each new payment, since one that is first heard of after her erasure would be no one's.
async fn leave(stage: &Stage) -> Ending {
    let life = Life::draw(&stage.world.random, 8_000).with_token().with_packs(&stage.world.random);
    stage.bind("eve", &life).await;
    stage.live_with_receipts("eve", &life, &life.changes).await;
    let stand_in = stage.post("/v1/admin/customers/eve/erase", Value::Null).await["id"].take();
    let holders = [Holder::of("eve", &[]), Holder::of(text(&stand_in), &[]).plus(life.coins())];
    Ending { events: vec!["customer.erased"], ..Ending::of(holders, [life]) }
}

async fn move_in(stage: &Stage) -> Ending {
    const OPENING_COINS: i64 = 50_000;
    let life = Life::inherited(&stage.world.random, 9_000);
    stage.live(&life, &life.changes).await;
    let file = format!("customer_id,transaction_id,balance:coins\r\nida,9000,{OPENING_COINS}\r\n");
    let errands = vec![Errand::start(stage, IMPORTS, file.into(), ("/checked", json!(1))).await];
    Ending { errands, ..Ending::of([Holder::of("ida", &[&life]).plus(OPENING_COINS)], [life]) }
}

/// Only Cy's invoice leads to her purchase. Support grants two entitlements meanwhile, and ends one early.
async fn get_support(stage: &Stage) -> Ending {
    let mut life = Life::one_purchase(10_000, &LIFETIME).with_token();
    life.changes[0].is_unannounced = true;
    stage.bind("cy", &life).await;
    stage.live(&life, &life.changes).await;
    stage.apple().order("MK5TTTVWJH", &["10000"]);
    // A PUT has no key, so the end waits until no copy of the grant can still arrive.
    for (name, year, wait_ms) in [("vip", 2031, 0), ("beta", 2031, 0), ("beta", 2001, SETTLE_MS)] {
        stage.sleep(wait_ms).await;
        stage.dawdle(20_000).await;
        let grant = json!({"active": true, "until": format!("{year}-01-01T00:00:00Z"), "reason": "An apology"});
        stage.put(&format!("/v1/admin/customers/cy/entitlements/{name}"), grant).await;
    }
    let (order, found) = (json!({"order_id": "MK5TTTVWJH"}), ("/purchases/0/customer_id", json!("cy")));
    Ending {
        events: vec!["customer.entitlement_granted", "customer.entitlement_granted", "customer.override_ended"],
        errands: vec![Errand::start(stage, ORDER_LOOKUPS, order, found).await],
        ..Ending::of([Holder { granted: &["vip"], ..Holder::of("cy", &[&life]) }], [life])
    }
}

/// In some runs Apple has the wrong URL, so no test may pass.
async fn send_a_test(stage: &Stage) -> Ending {
    let (random, api) = (&stage.world.random, stage.world.api());
    api.tests_go_astray.set(random.one_in(3));
    stage.dawdle(100_000).await;
    let body = json!({"environment": random.pick(&["Production", "Sandbox"])});
    let errand = Errand::start(stage, TEST_NOTIFICATIONS, body, ("/kind", json!("test_notification"))).await;
    Ending { errands: vec![Errand { must_fail: api.tests_go_astray.get(), ..errand }], ..Ending::default() }
}
