//! Reads a quantity digit by digit, so that no length of number or size of exponent can overflow.

use std::str::FromStr;

use super::{BINARY_LIMIT, BINARY_SUFFIXES, DECIMAL_SUFFIXES, Notation, Quantity, UNIT};

/// A text is not a quantity.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0:?} is not a quantity such as 2, 500m, 1.5Gi or 1e3")]
pub struct ParseError(String);

impl FromStr for Quantity {
    type Err = ParseError;

    /// Anything finer than a nano-unit is rounded away from zero.
    fn from_str(text: &str) -> Result<Self, ParseError> {
        parse(text).ok_or_else(|| ParseError(text.into()))
    }
}

fn parse(text: &str) -> Option<Quantity> {
    let (whole, rest) = split_digits(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (fraction, suffix) = rest.strip_prefix('.').map_or(("", rest), split_digits);
    let (notation, kibis, tens) = read_suffix(suffix).filter(|_| !text.is_empty())?;

    let mut digits: Vec<u8> = whole.bytes().chain(fraction.bytes()).rev().map(|digit| digit - b'0').collect();
    (0..kibis).for_each(|_| multiply(&mut digits, 1024));
    let mut nanos = shift(&digits, tens.saturating_add(9).saturating_sub_unsigned(fraction.len() as u64));
    if kibis > 0 {
        nanos = nanos.min(BINARY_LIMIT);
    }
    let notation = if kibis > 0 && nanos < UNIT { Notation::Decimal } else { notation };
    Some(Quantity { nanos: if text.starts_with('-') { -nanos } else { nanos }, notation })
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

/// The notation, the power of 1024 and the power of ten.
fn read_suffix(suffix: &str) -> Option<(Notation, usize, i64)> {
    if let Some(power) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        Some((Notation::Decimal, 0, 3 * power as i64 - 9))
    } else if let Some(power) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        Some((Notation::Binary, power, 0))
    } else {
        Some((Notation::Exponent, 0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?))
    }
}

/// `digits` begin with the least significant.
fn multiply(digits: &mut Vec<u8>, factor: u32) {
    let mut carry = 0;
    for digit in digits.iter_mut() {
        carry += u32::from(*digit) * factor;
        (*digit, carry) = ((carry % 10) as u8, carry / 10);
    }
    while carry > 0 {
        digits.push((carry % 10) as u8);
        carry /= 10;
    }
}

/// `digits` times ten to the power of `places`, rounded up.
fn shift(digits: &[u8], places: i64) -> i128 {
    let cut = usize::try_from(places.min(0).unsigned_abs()).unwrap_or(usize::MAX);
    let (lost, kept) = digits.split_at(cut.min(digits.len()));
    let number = kept.iter().rev().fold(0i128, |sum, digit| sum.saturating_mul(10).saturating_add((*digit).into()));
    let scale = 10i128.saturating_pow(places.clamp(0, 40) as u32);
    number.saturating_mul(scale).saturating_add(lost.iter().any(|digit| *digit != 0).into())
}
