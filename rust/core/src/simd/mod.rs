//! Vector kernels behind safe functions, with the instruction set chosen at run time.
//!
//! Every path adds in the same order and none fuses a multiply with an add, so all give the same
//! bits. Values that pair with a bit set come in whole words: 64 of them for each `u64`.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub mod math;
mod portable;

use std::sync::LazyLock;

use crate::bits::WORD;

/// Independent partial sums in a reduction: enough to hide the latency of an addition.
const LANES: usize = 32;
/// A long set is summed row by row if its first words have fewer rows each than this.
const SPARSE_ROWS: u64 = 3;
const PROBED_WORDS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

/// An instruction set that this processor has: holding one is the proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Isa(Level);

macro_rules! dispatch {
    ($isa:expr, $kernel:ident($($argument:expr),*)) => {
        match $isa.0 {
            Level::Portable => portable::$kernel($($argument),*),
            // SAFETY: an `Isa` of this level is made only after its features were detected.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2::$kernel($($argument),*) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512::$kernel($($argument),*) },
        }
    };
}

impl Isa {
    /// The instruction sets of this processor, from the portable one to the widest.
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        [
            (Level::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, avx2::detected()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, avx512::detected()),
        ]
        .into_iter()
        .filter_map(|(level, detected)| detected.then_some(Self(level)))
    }

    /// The widest instruction set of this processor, or a narrower one that `RULEMILL_SIMD` names.
    #[inline]
    pub fn best() -> Self {
        static BEST: LazyLock<Isa> = LazyLock::new(|| {
            let name = std::env::var("RULEMILL_SIMD").unwrap_or_default();
            let is_named = |isa: &Isa| format!("{:?}", isa.0).eq_ignore_ascii_case(&name);
            let named = Isa::available().find(is_named);
            named.or(Isa::available().next_back()).unwrap_or(Isa(Level::Portable))
        });
        *BEST
    }

    /// Runs `kernel` compiled for this instruction set, so that its plain loops vectorise.
    ///
    /// Only inlined code gains: mark the closure, and what it calls, `#[inline(always)]`.
    #[inline(always)]
    pub fn vectorize<T>(self, kernel: impl FnOnce() -> T) -> T {
        dispatch!(self, vectorize(kernel))
    }

    /// The number of rows in both sets.
    #[inline]
    pub fn count_both(self, first: &[u64], second: &[u64]) -> u64 {
        self.vectorize(
            #[inline(always)]
            || first.iter().zip(second).map(|(a, b)| u64::from((a & b).count_ones())).sum(),
        )
    }

    /// The sum of the products of two slices of one length.
    #[inline]
    pub fn dot(self, first: &[f64], second: &[f64]) -> f64 {
        let ((first, first_rest), (second, second_rest)) = (first.as_chunks(), second.as_chunks());
        let whole = if first.is_empty() { 0.0 } else { dispatch!(self, dot(first, second)) };
        first_rest.iter().zip(second_rest).fold(whole, |sum, (a, b)| sum + a * b)
    }

    /// Adds `factor` times `values` to `totals`.
    #[inline]
    pub fn add_scaled(self, factor: f64, values: &[f64], totals: &mut [f64]) {
        self.vectorize(
            #[inline(always)]
            || totals.iter_mut().zip(values).for_each(|(total, value)| *total += factor * value),
        )
    }

    /// The sum of `values` over the rows in `bits`.
    #[inline]
    pub fn sum_where(self, bits: &[u64], values: &[f64]) -> f64 {
        let values = words(values, bits.len());
        if let Some(head) = bits.first_chunk::<PROBED_WORDS>()
            && self.count_both(head, head) < SPARSE_ROWS * PROBED_WORDS as u64
        {
            return portable::sum_where_few(bits, values);
        }
        dispatch!(self, sum_where(bits, values))
    }

    /// Adds `amount` to `totals` at the rows in `bits`.
    #[inline]
    pub fn add_where(self, bits: &[u64], amount: f64, totals: &mut [f64]) {
        let totals = totals[..bits.len() * WORD].as_chunks_mut().0;
        dispatch!(self, add_where(bits, amount, totals))
    }

    /// Keeps in `bits` the rows with `low < value <= high`, and those with NaN if `missing`.
    #[inline]
    pub fn keep_between(
        self,
        values: &[f64],
        low: f64,
        high: f64,
        missing: bool,
        bits: &mut [u64],
    ) {
        let values = words(values, bits.len());
        dispatch!(self, keep_between(values, low, high, missing, bits))
    }
}

/// Asks for a value to be brought into the cache, where the processor has a way to ask.
#[inline(always)]
pub fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither reads nor writes the program's memory.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(_value).cast());
    }
}

/// The top bit of each byte, the first byte's lowest.
#[inline(always)]
pub fn top_bits(bytes: [u8; WORD]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE2 is part of x86-64.
    let parts = bytemuck::cast::<_, [_; 4]>(bytes)
        .map(|part| unsafe { std::arch::x86_64::_mm_movemask_epi8(part) } as u16);
    // Multiplying by this gathers the top bit of each of eight bytes in the top byte.
    #[cfg(not(target_arch = "x86_64"))]
    let parts = bytemuck::cast::<_, [[u8; 8]; 8]>(bytes).map(|part| {
        let bits = u64::from_le_bytes(part) >> 7 & 0x0101_0101_0101_0101;
        (bits.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
    });
    u64::from_le_bytes(bytemuck::cast(parts))
}

fn words(values: &[f64], count: usize) -> &[[f64; WORD]] {
    values[..count * WORD].as_chunks().0
}

/// Sums the lanes by halving, which is the order that vector registers make cheap.
#[inline(always)]
fn total(mut lanes: [f64; LANES]) -> f64 {
    for width in [16, 8, 4, 2, 1] {
        for lane in 0..width {
            lanes[lane] += lanes[lane + width];
        }
    }
    lanes[0]
}
