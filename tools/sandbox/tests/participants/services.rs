use sandbox::participants::{Funds, Level, Payments, Stock};
use serde_json::json;

use crate::caller::{ask, call, payment};

#[test]
fn stock_is_reserved_for_all_lines_or_none() {
    let stock = Stock::new();
    stock.add("mug", 5);
    let mugs = |first: i64, second: i64| json!({"lines": [{"sku": "mug", "quantity": first}, {"sku": "mug", "quantity": second}]});
    assert_eq!(ask(&stock, call("reserve", "greedy", &mugs(3, 3))), (409, json!({"error": "out_of_stock"})));
    assert_eq!(ask(&stock, call("reserve", "kept", &mugs(1, 2))).0, 200);
    assert_eq!(ask(&stock, call("reserve", "dropped", &mugs(1, 1))).0, 200);
    assert_eq!(stock.level("mug"), Level { available: 0, reserved: 5, sold: 0 });
    assert_eq!(ask(&stock, call("confirm", "kept", &mugs(1, 2))).0, 200);
    assert_eq!(ask(&stock, call("release", "dropped", &mugs(1, 1))).0, 200);
    assert_eq!(stock.books(), json!({"mug": {"available": 2, "reserved": 0, "sold": 3}}));
}

#[test]
fn a_check_reserves_nothing_and_the_log_has_its_fences() {
    let payments = Payments::new();
    payments.open_account("ann", 100);
    let mut fenced = call("check", "a", &payment(100));
    fenced.headers_mut().insert("onceward-fence", "shop%2F1=7&till=12".parse().unwrap());
    assert_eq!(ask(&payments, fenced).0, 200);
    assert_eq!(ask(&payments, call("check", "b", &payment(101))).0, 409);
    assert_eq!(payments.funds("ann"), Funds { balance: 100, frozen: 0 });
    assert_eq!(payments.calls()[0].fences(), [("shop/1".into(), 7), ("till".into(), 12)].into());
}
