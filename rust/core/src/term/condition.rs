//! Conditions on one input, and their algebra.

/// The values that meet a condition.
#[derive(Debug, Clone, PartialEq)]
pub enum Values {
    /// Numbers above the first bound, up to and including the second.
    Between(f64, f64),
    /// Category `code` meets the condition if `flags[code + 1]`; -1 codes an unseen category.
    Categories(Vec<bool>),
}

impl Values {
    /// No number.
    pub const NO_NUMBER: Self = Self::Between(f64::INFINITY, f64::INFINITY);
}

/// A test of one input.
#[derive(Debug, Clone, PartialEq)]
pub struct Condition {
    /// The input's position.
    pub column: usize,
    /// The values that meet it.
    pub values: Values,
    /// Whether a missing value meets it.
    pub missing: bool,
}

impl Condition {
    /// The numbers that meet it; all of them if it tests categories.
    pub fn interval(&self) -> (f64, f64) {
        match self.values {
            Values::Between(low, high) => (low, high),
            Values::Categories(_) => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    /// Whether a number, or a category's code, meets it.
    pub fn admits(&self, value: f64) -> bool {
        match &self.values {
            _ if value.is_nan() => self.missing,
            Values::Between(low, high) => *low < value && value <= *high,
            Values::Categories(flags) => flags.get((value + 1.0) as usize) == Some(&true),
        }
    }

    /// Whether it only asks if the value is missing.
    pub fn is_bare(&self) -> bool {
        match &self.values {
            Values::Between(low, high) => !low.is_finite() && !high.is_finite(),
            Values::Categories(flags) => flags.iter().all(|&flag| flag == flags[0]),
        }
    }

    /// Whether nothing meets it.
    pub fn is_impossible(&self) -> bool {
        !self.missing
            && match &self.values {
                Values::Between(low, high) => low >= high,
                Values::Categories(flags) => !flags.contains(&true),
            }
    }

    /// Two for a range, which prints as two comparisons, and otherwise one.
    pub fn length(&self) -> usize {
        let (low, high) = self.interval();
        1 + usize::from(low.is_finite() && high.is_finite())
    }

    /// The cuts or categories that it prints. The side that an unseen category is on is not listed.
    pub fn printed_values(&self) -> usize {
        match &self.values {
            Values::Categories(flags) => {
                flags.iter().filter(|&&flag| flag != flags[0]).count().max(1)
            }
            Values::Between(..) => self.length(),
        }
    }

    /// The condition that both meet, given another on the same input.
    pub fn and(&self, other: &Self) -> Self {
        let values = match (&self.values, &other.values) {
            (Values::Categories(one), Values::Categories(other)) => {
                Values::Categories(one.iter().zip(other).map(|(a, b)| a & b).collect())
            }
            _ => {
                let (one, other) = (self.interval(), other.interval());
                let (low, high) = (one.0.max(other.0), one.1.min(other.1));
                if low < high { Values::Between(low, high) } else { Values::NO_NUMBER }
            }
        };
        Self { column: self.column, values, missing: self.missing && other.missing }
    }

    /// The condition that all else meets; none for a range, whose outside is two conditions.
    pub fn complement(&self) -> Option<Self> {
        let values = match self.values {
            Values::Categories(ref flags) => {
                Values::Categories(flags.iter().map(|flag| !flag).collect())
            }
            Values::Between(f64::NEG_INFINITY, high) => Values::Between(high, f64::INFINITY),
            Values::Between(low, f64::INFINITY) => Values::Between(f64::NEG_INFINITY, low),
            Values::Between(..) => return None,
        };
        Some(Self { column: self.column, values, missing: !self.missing })
    }

    /// The same for known values. Of categories it lists the shorter side, and an unseen one goes
    /// with the other.
    pub fn by_shorter_side(mut self) -> Self {
        if let Values::Categories(flags) = &mut self.values {
            let inside = flags[1..].iter().filter(|&&flag| flag).count();
            let outside = flags.len() - 1 - inside;
            flags[0] = outside == 0 || inside > outside.max(2);
        }
        self
    }

    /// The same, with a missing value counted as `value`. One that asks about just that is kept.
    pub fn with_missing_as(self, value: f64) -> Self {
        Self { missing: if self.is_bare() { self.missing } else { self.admits(value) }, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every condition on the values 0, 1 and 2: first as numbers, then as categories.
    fn every_condition() -> [Vec<Condition>; 2] {
        let ends = [f64::NEG_INFINITY, 0.5, 1.5, f64::INFINITY];
        let ranges = (0..4)
            .flat_map(|high| (0..high).map(move |low| Values::Between(ends[low], ends[high])));
        let sets =
            (0..16).map(|set| Values::Categories((0..4).map(|bit| set >> bit & 1 == 1).collect()));
        let both = |values: Values| {
            [false, true].map(|missing| Condition { column: 0, values: values.clone(), missing })
        };
        [ranges.chain([Values::NO_NUMBER]).flat_map(both).collect(), sets.flat_map(both).collect()]
    }

    const VALUES: [f64; 5] = [-1.0, 0.0, 1.0, 2.0, f64::NAN];

    #[test]
    fn the_algebra_agrees_with_the_values() {
        for conditions in every_condition() {
            for one in &conditions {
                assert_eq!(one.is_impossible(), !VALUES.iter().any(|&value| one.admits(value)));
                match one.complement() {
                    Some(rest) => {
                        assert!(VALUES.iter().all(|&it| rest.admits(it) != one.admits(it)))
                    }
                    None => assert_eq!(one.length(), 2),
                }
                for other in &conditions {
                    let both = |value| one.admits(value) && other.admits(value);
                    assert!(
                        VALUES.iter().all(|&value| one.and(other).admits(value) == both(value))
                    );
                }
            }
        }
    }
}
