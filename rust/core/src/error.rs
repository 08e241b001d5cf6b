//! The ways a kernel can fail.

/// Why a kernel stopped without a result.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// The caller asked for the work to stop.
    #[error("interrupted")]
    Interrupted,
    /// A linear system lost all precision.
    #[error("the fit is numerically unsolvable; look for extreme weights or penalties")]
    Unsolvable,
    /// An argument broke the kernel's contract; the text names it.
    #[error("{0}")]
    Invalid(String),
    /// The caller's data or terms allow no model. The caller puts the reason into words.
    #[error("{0:?} at {1}")]
    Refused(Refusal, usize),
}

/// Why there is no model. It comes with the position of the input or the required rule at fault.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Refusal {
    /// A weight overflows.
    Overflow,
    /// An input gives the time to the event away.
    Separated,
    /// An input whose linear term is required has only one value.
    Constant,
    /// A rule covers no rows, or all of them.
    DividesNothing,
    /// A rule divides the rows just as an earlier one does.
    Repeated,
    /// A rule has too many conditions.
    TooLong,
    /// No sign of a rule's weight follows the monotone inputs.
    NotMonotone,
    /// A rule joins an input that must stand alone to another.
    Joined,
    /// A rule has a cut that its input does not allow.
    OffCuts,
}

/// The result of a kernel.
pub type Result<T> = std::result::Result<T, Error>;

/// Fails with [`Error::Invalid`] unless `holds`.
pub fn require(holds: bool, message: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::Invalid(message.to_owned())) }
}
