//! Kubernetes quantities, compared by value.

use std::{fmt, str::FromStr};

/// Holds an amount such as `250m` or `1.5Gi`. As in Kubernetes, it is exact to a billionth and rounds up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    nanos: i128,
}

/// Reports that a text is not a quantity, or that its amount is too large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InvalidQuantity;

const NANOS_PER_UNIT: i128 = 1_000_000_000;

impl Quantity {
    /// Returns true if the amount is above zero.
    pub fn is_positive(self) -> bool {
        self.nanos > 0
    }

    /// Returns the amount in thousandths, rounded up. For CPU, these are millicores.
    pub fn millis(self) -> i128 {
        divide_up(self.nanos, NANOS_PER_UNIT / 1000)
    }

    /// Returns the amount in whole units, rounded up. For memory, these are bytes.
    pub fn units(self) -> i128 {
        divide_up(self.nanos, NANOS_PER_UNIT)
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, InvalidQuantity> {
        parse(text).map(|nanos| Self { nanos }).ok_or(InvalidQuantity)
    }
}

/// Returns the amount in billionths.
fn parse(text: &str) -> Option<i128> {
    let (sign, text) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let end = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, suffix) = text.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    let (power_of_1024, power_of_ten) = scale(suffix)?;
    let scaled = digits.checked_mul(1024_i128.pow(power_of_1024))?;
    let shift = power_of_ten.checked_add(9)?.checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let factor = 10_i128.checked_pow(shift.unsigned_abs())?;
    let nanos = if shift < 0 { divide_up(scaled, factor) } else { scaled.checked_mul(factor)? };
    Some(sign * nanos)
}

/// Returns the power of 1024 and the power of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = (1..).zip(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).find(|(_, name)| *name == suffix);
    let decimal = (-3..).zip(["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).find(|(_, name)| *name == suffix);
    match (binary, decimal) {
        (Some((power, _)), _) => Some((power, 0)),
        (_, Some((thousands, _))) => Some((0, thousands * 3)),
        _ => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

fn divide_up(value: i128, divisor: i128) -> i128 {
    value.div_euclid(divisor) + i128::from(value.rem_euclid(divisor) != 0)
}

impl fmt::Display for InvalidQuantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("not a Kubernetes quantity such as 250m or 512Mi")
    }
}

impl std::error::Error for InvalidQuantity {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [("0.5", "500m"), ("1024Mi", "1Gi"), ("1e3", "1k"), ("1.5Ki", "1536"), ("1000000n", "1m")] {
            assert_eq!(a.parse::<Quantity>().unwrap(), b.parse().unwrap(), "{a} and {b}");
        }
    }

    #[test]
    fn fractions_round_up() {
        let tiny: Quantity = "1n".parse().unwrap();
        assert_eq!((tiny.millis(), tiny.units()), (1, 1));
    }

    #[test]
    fn what_kubernetes_refuses_is_refused() {
        for text in ["", "1K", "1GB", "Mi", "1.2.3", "1 Gi", "1e999", "9e2147483647"] {
            assert_eq!(text.parse::<Quantity>(), Err(InvalidQuantity), "{text}");
        }
    }
}
