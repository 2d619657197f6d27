//! Steps of the clock that land just where they hurt.

use serde_json::json;
use simulator::stage::{DAY_MS, period, renewal_info};

use crate::{edited, scene};

#[test]
fn a_clock_that_steps_back_into_a_grace_period_tells_of_none_after_the_expiry() {
    scene("keep", async |stage| {
        let paid = period(100, 0, "pro", -29..1);
        let grace_end = paid["expiresDate"].as_i64().unwrap() + 16 * DAY_MS;
        let failing = json!({"isInBillingRetryPeriod": true, "gracePeriodExpiresDate": grace_end});
        let renewal = edited(renewal_info(&paid), failing);
        stage.submit("ann", &paid).await;
        for step_ms in [18 * DAY_MS, -2 * DAY_MS] {
            stage.skip(step_ms);
            stage.notify_with_renewal("DID_FAIL_TO_RENEW", &paid, &renewal).await;
        }
        let told: Vec<_> = stage.events().iter().map(|event| event["type"].clone()).collect();
        assert_eq!(told.last().unwrap(), "purchase.expired", "{told:?}");
    });
}
