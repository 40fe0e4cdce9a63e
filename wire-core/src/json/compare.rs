//! Equality by value, as JSON Patch's `test` defines it.

use std::collections::HashMap;

use super::tree::Children;
use super::{Json, scan};
use crate::Kind;

/// The longest escape, `\u0041`, takes this many bytes for one byte of content.
const MAX_ESCAPE_RATIO: usize = 6;

impl Json<'static> {
    /// Whether the value at `pointer` equals `expected`, or `None` if there is no such value.
    ///
    /// Key order and escapes are ignored. Numbers are compared exactly, at any size: `1.0` equals
    /// `1`, and `9007199254740993` does not equal `9007199254740992.0`.
    pub fn test(&mut self, pointer: &str, expected: &Json<'_>) -> Option<bool> {
        Some(self.descend(pointer)?.has_value(expected.as_str()))
    }

    fn has_value(&mut self, expected: &str) -> bool {
        if self.children().is_none() && self.as_str() == expected {
            return true;
        }
        if scan::reader(expected).peek().ok() != Some(self.kind()) {
            return false;
        }
        match self.expand().map(|tree| &mut tree.children) {
            Some(Children::Array(array)) => {
                let mut elements = scan::values(&expected[1..]);
                let is_prefix = (0..array.len()).all(|index| {
                    let pair = elements.next().zip(array.get_mut(index));
                    pair.is_some_and(|(expected, element)| element.has_value(expected))
                });
                is_prefix && elements.next().is_none()
            }
            Some(Children::Object(members)) => {
                let expected: HashMap<_, _> =
                    scan::members(expected).map(|(key, it)| (scan::unquote(key), it)).collect();
                expected.len() == members.len()
                    && expected.iter().all(|(key, expected)| {
                        members.get_mut(key).is_some_and(|value| value.has_value(expected))
                    })
            }
            None => match (self.kind(), self.as_str()) {
                (Kind::Number, number) => Decimal::parse(number).equals(&Decimal::parse(expected)),
                (Kind::String, string) => {
                    string.len() / MAX_ESCAPE_RATIO <= expected.len()
                        && scan::unquote(string) == scan::unquote(expected)
                }
                _ => false,
            },
        }
    }
}

/// A number as `digits` × 10 ^ (`exponent` + `shift`).
struct Decimal<'a> {
    is_negative: bool,
    /// No leading or trailing zeros; empty for zero.
    digits: String,
    /// As it is written, which may exceed any integer type.
    exponent: &'a str,
    shift: i128,
}

impl<'a> Decimal<'a> {
    fn parse(number: &'a str) -> Self {
        let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, ""));
        let (integer, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all_digits = [integer.trim_start_matches('-'), fraction].concat();
        let digits = all_digits.trim_end_matches('0');
        let shift = (all_digits.len() - digits.len()) as i128 - fraction.len() as i128;
        let digits = digits.trim_start_matches('0').to_owned();
        Self { is_negative: number.starts_with('-'), digits, exponent, shift }
    }

    fn equals(&self, other: &Self) -> bool {
        self.digits == other.digits
            && (self.digits.is_empty()
                || self.is_negative == other.is_negative
                    && subtract(self.exponent, other.exponent) == Some(other.shift - self.shift))
    }
}

/// `left - right` for decimal integers of any length, or `None` if the difference overflows.
fn subtract(left: &str, right: &str) -> Option<i128> {
    let signed_digit = |integer: &str, power: usize| {
        let digit = integer.bytes().nth_back(power).filter(u8::is_ascii_digit).unwrap_or(b'0');
        i128::from(digit - b'0') * if integer.starts_with('-') { -1 } else { 1 }
    };
    (0..left.len().max(right.len())).rev().try_fold(0_i128, |difference, power| {
        let digit = signed_digit(left, power) - signed_digit(right, power);
        difference.checked_mul(10)?.checked_add(digit)
    })
}
