//! How hard a model thinks. Each model takes only some levels, and refuses a request for another.

use crate::Error;

/// Every level of effort, from the least.
pub const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// The level to ask of a model that takes those `accepted`, or any if that is not known.
///
/// It is the nearest below `wanted`, so as to cost no more, and failing that the nearest above.
/// Thinking is turned off only on request.
pub(crate) fn fit(wanted: &str, accepted: Option<&[String]>) -> Result<&'static str, Error> {
    let at = EFFORTS.iter().position(|level| *level == wanted).ok_or_else(|| {
        let levels = EFFORTS.join(", ");
        Error::fatal(format!("`{wanted}` is no level of effort. Use one of {levels}."))
    })?;
    let is_accepted = |level: &&&str| accepted.is_none_or(|all| all.iter().any(|it| it == *level));
    let mut nearest_first = EFFORTS[at.min(1)..=at].iter().rev().chain(&EFFORTS[at..]);
    Ok(nearest_first.find(is_accepted).unwrap_or(&EFFORTS[at]))
}
