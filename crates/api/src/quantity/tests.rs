use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

fn read(text: &str) -> Quantity {
    text.parse().unwrap()
}

#[test]
fn texts_print_in_canonical_form() {
    let cases = "0.0=0 -0Gi=0 +007=7 .5=500m 1.=1 1000=1k 1024=1024 1500m=1500m 2000m=2 0.0001=100u 1.5Gi=1536Mi \
        1024Mi=1Gi 0.5Ki=512 1.1Ki=1126400m -2048Ki=-2Mi 1000Ki=1000Ki 1e3=1e3 1E4=10e3 12e-1=1200e-3 10e-1=1 1E=1E \
        1000E=1e21 0.1n=1n -0.1n=-1n 1.0000000001=1000000001n 1e-999999999999=1e-9 0e999999999999=0 \
        9Ei=9223372036854775807 7Ei=7Ei 0.0000000000001Ki=1n 0.00000095367431640625Gi=1Ki";
    for (text, canonical) in cases.split(' ').filter_map(|case| case.split_once('=')) {
        assert_eq!(read(text).to_string(), canonical, "{text}");
    }
}

#[test]
fn malformed_texts_are_refused() {
    for text in
        ["", "1K", "1ki", "1 ", " 1", "1.2.3", "1e", "1e1.5", "--1", "1Gi1", "0x10", "١", "1e99999999999999999999"]
    {
        assert_eq!(text.parse::<Quantity>().ok(), None, "{text}");
    }
}

#[test]
fn arithmetic_is_exact_and_keeps_the_first_notation() {
    assert_eq!((Quantity::ZERO + read("1Gi") + read("1073741824")).to_string(), "2Gi");
    assert_eq!((read("0.1") + read("0.2") - read("1")).to_string(), "-700m");
    assert_eq!(["1.1", "-1.1", "2"].map(|text| read(text).rounded_up().to_string()), ["2", "-2", "2"]);
    assert!(read("1e999") + read("1e999") > read("1e29") && read("1G") < read("1Gi"));
}

const NUMBER: &str = "[-+]?[0-9]{1,42}(\\.[0-9]{0,42})?([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2}|e-?[0-9]{18})?";

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(500) })]

    #[test]
    fn every_result_reads_back_as_itself(a in NUMBER, b in NUMBER) {
        let (a, b) = (read(&a), read(&b));
        for quantity in [a, a + b, a - b, a.rounded_up()] {
            prop_assert_eq!(read(&quantity.to_string()), quantity);
        }
    }

    #[test]
    fn no_text_panics(text in "[-+.0-9eEiKmé ]{0,12}") {
        drop(text.parse::<Quantity>().map(|quantity| quantity.to_string()));
    }
}
