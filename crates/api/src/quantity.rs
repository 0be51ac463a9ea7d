//! Kubernetes' quantities, such as `500m`, `1.5Gi` and `1e3`, with exact arithmetic.

mod parse;

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, Sub};

pub use parse::ParseError;

const UNIT: i128 = 1_000_000_000;
/// For 1024 to the power of the index.
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
/// For 1000 nano-units to the power of the index.
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
/// Kubernetes reads no more than this from a number with a binary suffix.
const BINARY_LIMIT: i128 = i64::MAX as i128 * UNIT;

#[derive(Clone, Copy, Debug, Default)]
enum Notation {
    Binary,
    #[default]
    Decimal,
    Exponent,
}

/// An amount, to nine decimal places. It prints in the notation in which it was written, which comparisons ignore.
///
/// Parsing and arithmetic saturate at about 1.7e29.
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantity {
    nanos: i128,
    notation: Notation,
}

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self { nanos: 0, notation: Notation::Decimal };

    /// A number of things.
    pub fn count(count: usize) -> Self {
        Self { nanos: count as i128 * UNIT, notation: Notation::Decimal }
    }

    /// Rounded away from zero to a whole number.
    pub fn rounded_up(self) -> Self {
        let fraction = self.nanos % UNIT;
        self.with((self.nanos - fraction).saturating_add(fraction.signum() * UNIT))
    }

    /// The range is kept symmetric, so that every amount can be negated.
    fn with(self, nanos: i128) -> Self {
        Self { nanos: nanos.max(-i128::MAX), ..self }
    }
}

impl Add for Quantity {
    type Output = Self;

    /// The sum has the notation of its first term that is not zero.
    fn add(self, other: Self) -> Self {
        if self.nanos == 0 { other } else { self.with(self.nanos.saturating_add(other.nanos)) }
    }
}

impl Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.add(other.with(-other.nanos))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

/// The canonical form: a whole number, and the largest suffix that loses nothing.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nanos == 0 {
            return f.write_str("0");
        }
        // Past the limit, a binary suffix would not read back as the same amount.
        let suits_binary = self.nanos % UNIT == 0 && (1024 * UNIT..=BINARY_LIMIT).contains(&self.nanos.abs());
        if matches!(self.notation, Notation::Binary) && suits_binary {
            let (number, power) = factor_out(self.nanos / UNIT, 1024);
            return write!(f, "{number}{}", BINARY_SUFFIXES.get(power).unwrap_or(&""));
        }
        let (number, power) = factor_out(self.nanos, 1000);
        match DECIMAL_SUFFIXES.get(power) {
            Some(suffix) if suffix.is_empty() || !matches!(self.notation, Notation::Exponent) => {
                write!(f, "{number}{suffix}")
            }
            _ => write!(f, "{number}e{}", 3 * power as i64 - 9),
        }
    }
}

/// What remains of a number other than zero once `base` divides it no more, and how often it did.
fn factor_out(mut number: i128, base: i128) -> (i128, usize) {
    let mut power = 0;
    while number % base == 0 {
        (number, power) = (number / base, power + 1);
    }
    (number, power)
}

#[cfg(test)]
mod tests;
