/// A decimal number, kept exactly: as floats, long integers would equal their neighbours.
///
/// Equal numbers have equal fields, however they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    /// Without zeros at either end.
    digits: String,
    /// The power of ten that `digits` is multiplied by.
    exponent: i64,
}

impl Decimal {
    /// The number with these ASCII digits before and after its point.
    pub fn new(whole: &str, fraction: &str) -> Self {
        let all = [whole, fraction].concat();
        let significant = all.trim_end_matches('0');
        if significant.is_empty() {
            return Self::default();
        }
        let exponent = whole.len() as i64 - significant.len() as i64;
        Self { negative: false, digits: significant.trim_start_matches('0').to_owned(), exponent }
    }

    /// Reads a number as JSON writes it, and nothing else.
    pub fn parse(json: &str) -> Option<Self> {
        let unsigned = json.strip_prefix('-').unwrap_or(json);
        let (mantissa, power) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let size = Self::new(whole, fraction).shifted(power.parse().ok()?);
        Some(if json.starts_with('-') { size.negated() } else { size })
    }

    /// The number with the other sign.
    pub fn negated(self) -> Self {
        Self { negative: !self.negative && !self.digits.is_empty(), ..self }
    }

    /// The number times ten to the `power`.
    pub fn shifted(self, power: i32) -> Self {
        if self.digits.is_empty() { self } else { Self { exponent: self.exponent + i64::from(power), ..self } }
    }

    /// The exact product.
    pub fn times(&self, factor: u64) -> Self {
        let mut reversed = Vec::new();
        let mut carry = 0;
        // A `u64` has at most 20 digits.
        for digit in self.digits.bytes().rev().chain([b'0'; 20]) {
            carry += u128::from(digit - b'0') * u128::from(factor);
            reversed.push(char::from(b'0' + (carry % 10) as u8));
            carry /= 10;
        }
        let product = Self::new(&String::from_iter(reversed.iter().rev()), "");
        if product.digits.is_empty() {
            return product;
        }
        Self { negative: self.negative, digits: product.digits, exponent: product.exponent + self.exponent }
    }

    /// Whether it has no fraction.
    pub fn is_whole(&self) -> bool {
        self.exponent >= 0
    }

    /// Its size as an integer and a power of ten to multiply that by, if they fit.
    pub fn to_integer_and_power(&self) -> Option<(u64, i32)> {
        Some((self.digits.parse().ok()?, self.exponent.try_into().ok()?))
    }

    /// The nearest float.
    pub fn to_f64(&self) -> f64 {
        let sign = if self.negative { "-" } else { "" };
        format!("{sign}0{}e{}", self.digits, self.exponent).parse().expect("digits and an exponent")
    }
}
