//! Two quantities with a space between them, and their arithmetic.

use garboard_api::quantity::Quantity;

pub(crate) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let texts = text.split_once(' ').unwrap_or((&text, "1"));
    let (Ok(a), Ok(b)) = (texts.0.parse::<Quantity>(), texts.1.parse::<Quantity>()) else { return };
    for quantity in [a, b, a + b, a - b, a.rounded_up()] {
        assert_eq!(quantity.to_string().parse(), Ok(quantity));
    }
    assert_eq!(a + b, b + a);
    assert_eq!((a - b).cmp(&Quantity::ZERO), a.cmp(&b));

    // Rust's own parser reads the forms without a suffix. It rounds differently, but never into the opposite order.
    if let (Ok(x), Ok(y)) = (texts.0.parse::<f64>(), texts.1.parse::<f64>()) {
        assert!((x >= y || a <= b) && (x <= y || a >= b), "{a} and {b} are in the wrong order");
    }
}
